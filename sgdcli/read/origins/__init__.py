"""Where bytes come from: files, folders, pipes and S3."""

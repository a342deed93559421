"""Pictures of a model: what they show, and drawing them into image files."""

"""Files and stdin to Arrow batches. `source.Source` is the way in."""

"""A model for other runtimes: as SQL, ONNX or JSON. All are built from the expressions of its terms."""

"""Reading and editing ONNX graphs. Importing any of it imports onnx."""

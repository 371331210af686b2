"""What the figures in the docs are measured with. Run each as `python -m benchmarks.FOLDER.NAME`."""

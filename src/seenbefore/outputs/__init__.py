"""What leaves a gallery: streams of predictions, sorted folders and exports."""

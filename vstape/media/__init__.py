"""Video files and scripts in, video files out."""

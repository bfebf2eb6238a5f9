"""`recordkit export`: records back to COCO JSON and images, or to class folders."""

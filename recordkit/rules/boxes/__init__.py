"""The rules about the objects in an image: their boxes, masks and keypoints."""

"""Readers that turn COCO, VOC, YOLO and image folders into Samples."""

"""recordkit beside its peers. `make bench COCO=FOLDER` runs it."""

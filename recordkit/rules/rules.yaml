# The one text of each rule: `recordkit rules`, the HTML report and docs/rules.md all come from here.
# `errors` holds what a user may paste into a search. Names and severities are in catalog.py.

truncated-file:
  finds: A file that ends inside a record, or a compressed stream that lacks its end.
  symptom: Training stops with a DataLossError when it gets there. A cut inside a header, or a missing gzip trailer, loses data with no error at all.
  fix: Copy or download the file again. `recordkit repair` keeps the records before the cut.
  errors: ["DataLossError: truncated record at"]
corrupt-record:
  finds: A record whose length or payload fails its checksum, or broken RecordIO framing. The scan goes on at the next sound record.
  symptom: A DataLossError that names no file. Under `ignore_errors()` the rest of the shard is lost silently.
  fix: Copy the file again, or let `recordkit repair` salvage every other record.
  errors: ["DataLossError: corrupted record at", "Invalid RecordIO File"]
not-a-record-file:
  finds: A file that is named or given as a shard but is something else, such as a Git LFS pointer or an HTML page.
  symptom: The first read fails.
  fix: Fetch the real file, or keep this one out of the file pattern.
  errors: ["DataLossError: corrupted record at 0"]
empty-file:
  finds: A shard or pack with no record.
  symptom: An input pipeline that repeats it waits for ever for its first batch.
  fix: Write it again; the script that made it probably found no images.
missing-shard:
  finds: A shard that the manifest lists, or that the `-of-` in its neighbours' names calls for, is absent.
  symptom: The model trains on part of the data and nothing says so.
  fix: Copy the missing shard.
manifest-mismatch:
  finds: A shard whose size, count or digest differs from `recordkit.json`, a run that did not finish, or a `property` file with too few or too many classes.
  symptom: Records are lost or exchanged silently. A cut between two records shows in no other way.
  fix: Copy the shard again, or run the job that wrote it again. Correct `property` to the class count in the message.
bad-index:
  finds: An .idx that cannot be parsed, repeats a key, points where no record starts or leaves records out; an InsightFace header or identity range that disagrees with the records.
  symptom: A KeyError in a loader worker, one image served many times, or images that are never seen.
  fix: "`recordkit index --overwrite` rebuilds the .idx. `recordkit repair` also rebuilds the ranges."
  errors: ["KeyError in MXIndexedRecordIO.read_idx"]
record-too-large:
  finds: A record over the size limit. It is not read.
  symptom: Shuffle buffers of such records exhaust memory.
  fix: Raise the limit with `--max-record-mb` if the size is meant.
header-lookalike:
  finds: A pack of classes whose key 0 is an image with a list of labels, such as `[identity, 1]`.
  symptom: InsightFace's `MXFaceDataset` takes that record for the header, and silently sees only part of the images, or none.
  fix: Read it with `MXRecordDataset`, or write it again with `recordkit pack --layout insightface`.

unparsable-record:
  finds: A record with sound framing that is no Example or SequenceExample, or that is too short for its RecordIO header.
  symptom: Parsing fails at that record.
  fix: "`recordkit repair` leaves it out."
  errors: ["Could not parse example input"]
missing-feature:
  finds: A record without a key that its schema, or the trainer named by `--trainer`, needs.
  symptom: Parsing fails, or boxes get no labels and the loss is wrong with no error.
  fix: Write the key, or convert again with the right `--schema`.
  errors: ["Feature: ... is required but could not be found"]
wrong-type:
  finds: A feature whose kind (bytes, float, int64) differs from the schema's, or from that of the same key in the other records.
  symptom: Parsing fails at that record, even if the list is empty.
  fix: Write one kind for each key. `recordkit repair` leaves such records out.
  errors: ["Data types don't match"]
length-mismatch:
  finds: Lists that should have one value for each box and do not, or a single-valued feature with none or several.
  symptom: An indexing error in the input pipeline, or labels on the wrong boxes.
  fix: Mend the script that wrote it. `recordkit repair` leaves the record out, since nothing tells which value is missing.
  errors: ["GatherNd: indices ... does not index into param shape", "Can't parse serialized Example"]

no-boxes:
  finds: An image without boxes in detection data.
  symptom: SSD's random crop looks for ever for a crop that holds a box, or a reduction over no boxes fails.
  fix: The converters and `recordkit repair` leave such images out. If your trainer takes background images, use `--keep-empty` and `--ignore no-boxes`.
  errors: ["Reduction axis 0 is empty in shape", "Training hangs in a random crop"]
box-not-finite:
  finds: A coordinate that is NaN, infinite or absent.
  symptom: The loss turns NaN, often after many steps.
  fix: Look for a division by a size of 0. The converters and `recordkit repair` drop the object.
  errors: ["LossTensor is inf or nan"]
box-inverted:
  finds: A box whose minimum is greater than its maximum.
  symptom: The loss turns NaN, from the logarithm of a negative width.
  fix: Correct the annotation. The converters and `recordkit repair` drop the object.
  errors: ["Model diverged with loss = NaN"]
box-zero-area:
  finds: A box with no width or no height, or one that lies within the image's first pixel, as boxes do that were divided by the size once too often.
  symptom: The loss turns NaN or infinite; torchvision's detectors raise.
  fix: Remove the annotation, often a stray click. The converters and `recordkit repair` drop the object.
  errors: ["All bounding boxes should have positive height and width"]
box-out-of-bounds:
  finds: A box that reaches one pixel or more past the border. With `--trainer slim`, any amount counts.
  symptom: An assertion in the input pipeline, or targets that lie off the image.
  fix: The converters and `recordkit repair` clip it, and drop a box that is wholly outside. If most boxes are affected, read the diagnosis first.
  errors: ["maximum box coordinate value is larger than 1.1", "All bounding box coordinates must be in [0.0, 1.0]"]
box-duplicate:
  finds: Two boxes of one class with the same coordinates in one image.
  symptom: The object counts twice, and evaluation misses one of the two whatever the model does.
  fix: Remove one in your labelling tool.
box-rotated:
  finds: A COCO annotation with a `rotation` attribute, as CVAT writes for a turned box. Its `bbox` is the box before turning.
  symptom: Trainers ignore the attribute, so the box does not enclose its object.
  fix: Turn the boxes into polygons in the labelling tool, and export again.
mask-invalid:
  finds: A mask that cannot be drawn or decoded, or whose size is not the image's. With `--trainer garden` or `efficientdet`, also values other than 0 and 1.
  symptom: pycocotools or the decoder raises, or the mask loss is 255 times too large.
  fix: Correct the segmentation. With `--masks`, the converters drop the object.
  errors: ["Argument 'bb' has incorrect type", "input type is not supported"]
keypoints-invalid:
  finds: With `--keypoints`, keypoints that are not finite x, y, visibility triples, as many as their class has.
  symptom: Keypoints land on the wrong joints or objects, or a reshape fails.
  fix: Correct the annotation. The converters drop the object.

label-zero:
  finds: Class id 0 in a schema that counts from 1 and keeps 0 for the background.
  symptom: The class is silently never learnt, or the id less one is out of range on the GPU.
  fix: If all ids count from 0, run `recordkit repair --shift-labels 1`. A stray 0 is usually a name that the writing script did not know.
  errors: ["CUDA error: device-side assert triggered"]
label-unknown:
  finds: A class id or name that the label map or class list lacks, or an id beyond `--num-classes`.
  symptom: The Object Detection API drops the box silently; PyTorch stops with a CUDA assertion.
  fix: Correct the name with `--rename`, add the class to the label map, or raise the model's class count.
  errors: ["Assertion `t >= 0 && t < n_classes` failed", "Target ... is out of bounds"]
label-conflict:
  finds: One id under two names, one name under two ids, or a pair that contradicts the label map.
  symptom: Classes are mixed up, and which way depends on whether the trainer reads the id or the name.
  fix: Convert all parts with one `--label-map`.
label-gap:
  finds: Ids below the highest one in use that have no example. Ids that the label map leaves out do not count.
  symptom: A class count taken from the number of classes seen is too small, and the absent classes are never learnt.
  fix: Set the class count from the highest id, and check that no class was lost.

image-missing:
  finds: A record whose image is empty, or an annotation whose image file is not there.
  symptom: Decoding fails at that record.
  fix: Export again with the images, or point `--images` at them.
  errors: ["Input is empty", "!buf.empty() in function 'imdecode_'"]
image-undecodable:
  finds: An image that TensorFlow, OpenCV or Pillow refuses; the message says which. Also one over the pixel limit.
  symptom: Training or validation dies when it gets there, perhaps after a whole epoch.
  fix: Replace the file. The converters and `recordkit repair` save a sound picture as PNG and leave out a broken one.
  errors: ["Unknown image file format", "Invalid JPEG data or crop window", "'NoneType' object has no attribute 'shape'", "image file is truncated"]
image-damaged:
  finds: An image that decodes although part of its pixels is lost.
  symptom: Nothing fails. The model trains on a half-grey or shifted picture.
  fix: Replace the file. The converters and `recordkit repair` leave it out.
  errors: ["Corrupt JPEG data: premature end of data segment"]
image-size-mismatch:
  finds: A declared width and height that are not the image's.
  symptom: Boxes sit beside their objects, or a reshape fails.
  fix: Find out whether the image was resized after labelling. The converters and `recordkit repair` leave it out.
  errors: ["Input to reshape is a tensor with ... values"]
image-format-mismatch:
  finds: An image whose format is not the one that its name or `image/format` gives, or that is neither JPEG nor PNG.
  symptom: JPEG-only operations refuse it. GIF and WebP decode with an extra dimension, and older OpenCV gives None for GIF.
  fix: The converters and `recordkit repair` save other formats as PNG, and make `image/format` true.
  errors: ["Not a JPEG file: starts with", "'images' must have either 3 or 4 dimensions"]
image-not-rgb:
  finds: A grey, alpha or CMYK image, where channel counts are mixed.
  symptom: A loader that keeps each file's channels cannot stack the batch.
  fix: Decode with three channels, as `convert("RGB")` and `channels=3` do.
  errors: ["stack expects each tensor to be equal size", "The size of tensor a (4) must match the size of tensor b (3)"]
image-rotated:
  finds: An image with an EXIF orientation.
  symptom: OpenCV turns it and TensorFlow and Pillow do not, so for one of them the boxes miss their objects.
  fix: The converters and `recordkit repair` make every decoder see the same picture. `--exif` says which frame the boxes are in.
image-oversized:
  finds: An image of over 8 megapixels.
  symptom: Loading is slow, and loader workers run out of memory.
  fix: Convert with `--max-side`.
  errors: ["DataLoader worker (pid ...) is killed by signal: Killed"]

duplicate-image:
  finds: The same image bytes as an earlier record's.
  symptom: The image weighs double. If each copy holds only some of the boxes, the others are learnt as background.
  fix: "`recordkit repair --drop-duplicates` keeps the first copy."
duplicate-id:
  finds: Two different images with one id in one series.
  symptom: COCO evaluation merges their boxes or skips one of them.
  fix: Give each image its own id.
split-leak:
  finds: The same image bytes in two of train, val and test, as the file and folder names tell them apart.
  symptom: Validation scores are too good.
  fix: Remove it from one split. `--val-fraction` keeps copies of an image on one side.
class-not-in-val:
  finds: A class that `--val-fraction` left without a box in val.
  symptom: Its average precision is undefined.
  fix: Try a larger fraction or another `--seed`.

annotation-unreadable:
  finds: An annotation file, or an entry or line in one, that cannot be parsed.
  symptom: The loader raises, or skips the image silently.
  fix: Correct it at the place in the message.
annotation-orphan:
  finds: A COCO annotation whose `image_id` matches no image, or a YOLO label file without an image.
  symptom: Labelled objects are silently never trained on.
  fix: Add the image, or remove the annotation.
annotation-missing:
  finds: An image of a VOC or YOLO dataset without its annotation file.
  symptom: The loader raises, or learns the image's objects as background.
  fix: Label it. For a true background image, add an empty YOLO file or an XML without objects.
annotation-misnamed:
  finds: A VOC file whose `<filename>` names another image than the one that shares its name. recordkit uses the one that shares its name.
  symptom: Scripts that trust `<filename>` put the boxes on the wrong picture.
  fix: Correct `<filename>`.
split-missing:
  finds: A split that the dataset names but that is absent, or has no usable image.
  symptom: Training or evaluation on it finds no data.
  fix: Add its files, or remove it from the dataset's description.
ids-from-zero:
  finds: A COCO file that uses category 0, or has an annotation with id 0.
  symptom: Detectors take class 0 for the background. pycocotools counts a match with annotation 0 as a miss.
  fix: Count both from 1. `recordkit coco2tfrecord` shifts the classes for you.
annotation-shared:
  finds: A YOLO label file that serves several images, such as `a.jpg` and `a.png`.
  symptom: Unless they are the same picture, one of them is trained on the other's boxes.
  fix: Remove the spare image, or give it a name and a label file of its own.
class-unnamed:
  finds: A COCO category without a name. recordkit uses its id as its name.
  symptom: Loaders that look classes up by name raise a KeyError, and datasets that are merged by name mix it up.
  fix: Give the category a name, or convert with `--rename ID=NAME`.

source-id-not-numeric:
  finds: With `--trainer garden` or `efficientdet`, an `image/source_id` that is not a number.
  symptom: The input pipeline fails, in Model Garden only once evaluation starts.
  fix: Convert again with recordkit, or set `regenerate_source_id` in the trainer.
  errors: ["StringToNumberOp could not correctly convert string"]
source-id-too-large:
  finds: With `--trainer efficientdet`, a source id past 2^24; with `garden`, one past int64.
  symptom: Ids are rounded to float32, so evaluation scores detections against the wrong images.
  fix: Number the images from 1.
too-many-boxes:
  finds: With `--trainer efficientdet`, 100 boxes or more in one image; with `slim`, more than 100.
  symptom: An assertion while the boxes are padded, or boxes that are cut off silently.
  fix: Raise the trainer's limit to the value in the message.
  errors: ["ERROR: please increase config.max_instances_per_image"]

last-batch-of-one:
  finds: With `--batch-size`, a record count that leaves one record for the last batch.
  symptom: Batch normalisation raises at the end of the first epoch.
  fix: Pass `drop_last=True` to the DataLoader, or `drop_remainder=True` to `batch`.
  errors: ["Expected more than 1 value per channel when training"]
shared-memory:
  finds: With `--batch-size`, batches in flight that would not fit in this machine's /dev/shm, as float32 at the images' stored size.
  symptom: Loader workers die with a bus error.
  fix: Start the container with a larger `--shm-size`, use fewer workers, or resize before batching.
  errors: ["DataLoader worker (pid ...) is killed by signal: Bus error", "unable to write to file </torch_...>"]

"""From a file's bytes to the views that extractors read."""

import cv2

# Each core works on its own picture. OpenCV's pool would only add waiting.
cv2.setNumThreads(1)

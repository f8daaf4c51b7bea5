"""Label-free colour and texture segmentation of image archives."""

"""What the stable variants of SCGC and BTGF choose without labels: filter, restart and epoch."""

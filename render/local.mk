include render/encode/local.mk

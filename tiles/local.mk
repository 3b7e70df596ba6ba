include tiles/format/local.mk
include tiles/view/local.mk
include tiles/engine/local.mk

# Installing the C library. See docs/install.md.

PREFIX ?= /usr/local
LIBDIR ?= lib
VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml)
DIST := raddle-$(VERSION)-linux-$(shell uname -m)

C_SOURCES += include/raddle.hpp
build/bin/merge: include/raddle.hpp

.PHONY: install install-built uninstall dist

tree = sh packaging/tree.sh $(1) $(VERSION) "$(DESTDIR)" "$(PREFIX)" "$(LIBDIR)"

## Builds the library with its kernels, and installs it under DESTDIR and PREFIX.
install: library
	$(call tree,install)

## Installs the library that was built last. It needs no Rust, so it suits sudo.
install-built:
	$(call tree,install)

uninstall:
	$(call tree,uninstall)

## The installed tree as an archive, in build/dist.
dist: library
	rm -rf build/dist/$(DIST)
	sh packaging/tree.sh install $(VERSION) build/dist /$(DIST) lib
	cd build/dist && tar --sort=name --owner=0 --group=0 --numeric-owner -czf $(DIST).part $(DIST)
	cd build/dist && mv $(DIST).part $(DIST).tar.gz && rm -r $(DIST)

EXTRA_DIST += debian/changelog debian/control debian/copyright debian/lamella.docs \
  debian/lamella.install debian/lamella.json debian/lamella.sysusers debian/lamella.tmpfiles \
  debian/rules debian/source/format

# From the tarball, so that the package needs nothing that a release lacks.
.PHONY: deb
deb: dist
	rm -rf deb && mkdir deb && tar -C deb -xzf $(distdir).tar.gz
	cd deb/$(distdir) && env -u MAKEFLAGS -u MAKELEVEL dpkg-buildpackage -b --no-sign
	mv deb/$(PACKAGE)_*.deb . && rm -rf deb

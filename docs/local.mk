# Laid out as in the sources, so that the links between them hold.
dist_doc_DATA = README.md CHANGELOG.md
examplesdir = $(docdir)/conf
dist_examples_DATA = conf/alerts.yml conf/lamella.json conf/lamella.service conf/nginx.conf

EXTRA_DIST += docs

install-data-hook:
	$(MKDIR_P) '$(DESTDIR)$(docdir)/docs'
	$(INSTALL_DATA) $(srcdir)/docs/*.md $(srcdir)/docs/*.svg $(srcdir)/docs/*.jpg \
	    '$(DESTDIR)$(docdir)/docs'

uninstall-hook:
	rm -rf '$(DESTDIR)$(docdir)/docs'

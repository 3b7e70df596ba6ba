nodist_man_MANS = server/manual/lamella.1
MOSTLYCLEANFILES += server/manual/lamella.1
EXTRA_DIST += server/manual/fill server/manual/lamella.1.in

server/manual/lamella.1: server/manual/fill server/manual/lamella.1.in lamella$(EXEEXT)
	$(AM_V_GEN)$(MKDIR_P) server/manual && \
	  $(srcdir)/server/manual/fill ./lamella$(EXEEXT) '$(docdir)' \
	    <$(srcdir)/server/manual/lamella.1.in >$@.new && mv $@.new $@

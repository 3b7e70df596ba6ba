if HAVE_GDAL
gdalplugindir = $(libdir)/gdalplugins
gdalplugin_LTLIBRARIES = plugins/gdal/gdal_LAMELLA.la
plugins_gdal_gdal_LAMELLA_la_SOURCES = \
  plugins/gdal/band.cpp plugins/gdal/band.h \
  plugins/gdal/blocks.cpp plugins/gdal/blocks.h \
  plugins/gdal/dataset.cpp plugins/gdal/dataset.h \
  plugins/gdal/driver.cpp
plugins_gdal_gdal_LAMELLA_la_CPPFLAGS = -I$(top_srcdir) $(GDAL_CFLAGS)
plugins_gdal_gdal_LAMELLA_la_CXXFLAGS = -std=c++17 -fvisibility=hidden -Wall -Wextra $(WERROR)
plugins_gdal_gdal_LAMELLA_la_LIBADD = liblamella.la $(GDAL_LIBS)
plugins_gdal_gdal_LAMELLA_la_LDFLAGS = -module -avoid-version -shared

# Libtool links the driver again as it installs it, against the installed library. Automake would
# put an ordinary rule for this target in place of its own.
install_gdal_driver = install-gdalpluginLTLIBRARIES
$(install_gdal_driver): install-libLTLIBRARIES
endif

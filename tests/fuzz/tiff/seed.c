/* Small files of every dialect, layout and codec, written by libtiff. */
#include "tests/fuzz/target.h"
#include "tests/support/slide.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <tiffio.h>

enum {
    WIDTH = 24,
    HEIGHT = 18,
    TILE = 16,
};

typedef struct {
    uint16_t compression, photometric, samples, bits, format, predictor;
} pixel_kind;

static const pixel_kind kinds[] = {
    {COMPRESSION_ADOBE_DEFLATE, PHOTOMETRIC_RGB, 3, 8, SAMPLEFORMAT_UINT, 2},
    {COMPRESSION_JPEG, PHOTOMETRIC_YCBCR, 3, 8, SAMPLEFORMAT_UINT, 0},
    {COMPRESSION_LZW, PHOTOMETRIC_RGB, 4, 16, SAMPLEFORMAT_UINT, 2},
    {COMPRESSION_PACKBITS, PHOTOMETRIC_PALETTE, 1, 4, SAMPLEFORMAT_UINT, 0},
    {COMPRESSION_NONE, PHOTOMETRIC_MINISWHITE, 1, 3, SAMPLEFORMAT_UINT, 0},
    {COMPRESSION_ADOBE_DEFLATE, PHOTOMETRIC_MINISBLACK, 2, 32, SAMPLEFORMAT_IEEEFP, 3},
    {COMPRESSION_CCITTFAX4, PHOTOMETRIC_MINISWHITE, 1, 1, SAMPLEFORMAT_UINT, 0},
    {COMPRESSION_LZW, PHOTOMETRIC_SEPARATED, 4, 8, SAMPLEFORMAT_UINT, 0},
    {COMPRESSION_LZW, PHOTOMETRIC_MINISBLACK, 1, 16, SAMPLEFORMAT_INT, 1},
};
static const pixel_kind mask = {
    COMPRESSION_ADOBE_DEFLATE, PHOTOMETRIC_MASK, 1, 1, SAMPLEFORMAT_UINT, 0};

#define OME_START                                                                                  \
    "<?xml version=\"1.0\"?><OME UUID=\"urn:uuid:1\"><Objective NominalMagnification=\"20\"/>"     \
    "<Image Name=\"a\"><Pixels SizeX=\"24\" SizeY=\"18\" SizeT=\"1\" PhysicalSizeX=\"500\" "       \
    "PhysicalSizeXUnit=\"nm\" Type=\"int16\" "

/* For two pages of the last kind, and a label. */
static const char *const ome_descriptions[] = {
    OME_START
    "DimensionOrder=\"XYZCT\" SizeZ=\"2\" SizeC=\"1\"><TiffData PlaneCount=\"2\"/></Pixels>"
    "</Image><Image Name=\"label\"><Pixels DimensionOrder=\"XYCZT\" Type=\"uint8\" "
    "SizeX=\"8\" SizeY=\"6\" SizeZ=\"1\" SizeC=\"3\" SizeT=\"1\"><TiffData IFD=\"2\"/>"
    "</Pixels></Image></OME>",
    OME_START "DimensionOrder=\"XYCZT\" SizeZ=\"1\" SizeC=\"2\"><Channel Name=\"DAPI\" "
              "Color=\"65535\"/><Channel/><TiffData IFD=\"0\" FirstC=\"0\"><UUID FileName=\"x\">"
              "urn:uuid:1</UUID></TiffData><TiffData IFD=\"1\" FirstC=\"1\" FirstZ=\"0\">"
              "<UUID FileName=\"b.tif\">urn:uuid:2</UUID></TiffData></Pixels></Image></OME>",
};

static void describe_samples(TIFF *tiff, const pixel_kind *kind)
{
    static const uint16_t ramp[16] = {0, 4369, 8738, 65535};
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, kind->compression);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, kind->photometric);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, kind->samples);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, kind->bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, kind->format);
    if (kind->predictor) {
        TIFFSetField(tiff, TIFFTAG_PREDICTOR, kind->predictor);
    }
    if (kind->photometric == PHOTOMETRIC_YCBCR) {
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    } else if (kind->photometric == PHOTOMETRIC_PALETTE) {
        TIFFSetField(tiff, TIFFTAG_COLORMAP, ramp, ramp, ramp);
    } else if (kind->samples % 2 == 0 && kind->photometric != PHOTOMETRIC_SEPARATED) {
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, (uint16_t[]){kind->samples / 2});
    }
}

static void write_page(TIFF *tiff, const pixel_kind *kind, uint32_t variant, uint32_t factor,
                       uint32_t subfile_type)
{
    const bool tiled = variant & 1, planar = variant & 2 && kind->photometric == PHOTOMETRIC_RGB;
    TIFFSetField(tiff, TIFFTAG_SUBFILETYPE, subfile_type);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, WIDTH / factor);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, HEIGHT / factor);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, TILE);
    if (tiled) {
        TIFFSetField(tiff, TIFFTAG_TILEWIDTH, TILE);
    }
    describe_samples(tiff, kind);
    for (uint32_t i = 0; i < (tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff)); i++) {
        uint32_t bytes[WIDTH * TILE * 2];
        memset(bytes, (int)(i * 60), sizeof bytes);
        ck_assert_int_gt(
            tiled ? TIFFWriteEncodedTile(tiff, i, bytes, TIFFTileSize(tiff))
                  : TIFFWriteEncodedStrip(
                        tiff, i, bytes,
                        TIFFVStripSize(tiff, i % 2 && factor == 1 ? HEIGHT - TILE
                                                                  : LM_MIN(TILE, HEIGHT / factor))),
            0);
    }
    ck_assert(TIFFWriteDirectory(tiff));
}

static void write_pyramid(TIFF *tiff, const pixel_kind *kind, uint32_t variant)
{
    TIFFSetField(tiff, TIFFTAG_XRESOLUTION, 20000.0);
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION,
                 variant == 3 ? "Aperio\r\n|MPP = 0,5" : "ImageJ=1\nchannels=1\n");
    write_page(tiff, kind, variant, 1, 0);
    write_page(tiff, kind, variant, 2, FILETYPE_REDUCEDIMAGE);
}

static void write_geotiff(TIFF *tiff, const pixel_kind *kind, uint32_t variant)
{
    static char name[] = "GDAL";
    static const TIFFFieldInfo fields[] = {
        {TIFFTAG_GDAL_METADATA, -1, -1, TIFF_ASCII, FIELD_CUSTOM, 1, 0, name},
        {TIFFTAG_GDAL_NODATA, -1, -1, TIFF_ASCII, FIELD_CUSTOM, 1, 0, name}};
    TIFFMergeFieldInfo(tiff, fields, LM_COUNT(fields));
    TIFFSetField(tiff, TIFFTAG_GDAL_NODATA, variant & 1 ? "0" : "-3.4e38");
    TIFFSetField(tiff, TIFFTAG_GDAL_METADATA,
                 "<G><Item name=\"DESCRIPTION\" sample=\"0\">a</Item><Item name=\"OFFSET\" "
                 "sample=\"0\">1</Item><Item name=\"COLORINTERP\" sample=\"0\">Red</Item></G>");
    write_page(tiff, kind, variant, 1, 0);
    if (variant & 1) {
        write_page(tiff, &mask, variant, 1, FILETYPE_MASK);
    }
}

static void write_ome(TIFF *tiff, const char *description, uint32_t variant)
{
    const pixel_kind *kind = &kinds[LM_COUNT(kinds) - 1];
    TIFFSetField(tiff, TIFFTAG_IMAGEDESCRIPTION, description);
    for (int page = 0; page < 2; page++) {
        TIFFSetField(tiff, TIFFTAG_SUBIFD, 1, (uint64_t[]){0});
        write_page(tiff, kind, variant, 1, 0);
        write_page(tiff, kind, variant, 2, FILETYPE_REDUCEDIMAGE);
    }
    write_page(tiff, kinds, 0, 3, 0);
}

static void write_seed(const char *path, uint32_t family, uint32_t variant)
{
    static const char *const modes[] = {"wl", "wb", "w8l", "wl", "wb", "w8b"};
    TIFF *tiff = TIFFOpen(path, modes[variant]);
    ck_assert_ptr_nonnull(tiff);
    if (family >= LM_COUNT(kinds)) {
        write_ome(tiff, ome_descriptions[family - LM_COUNT(kinds)], variant);
    } else if (variant < 4) {
        write_pyramid(tiff, &kinds[family], variant);
    } else {
        write_geotiff(tiff, &kinds[family], variant);
    }
    TIFFClose(tiff);
}

const char test_fuzz_name[] = "tiff";
const uint32_t test_seed_count = 6 * (LM_COUNT(kinds) + LM_COUNT(ome_descriptions)) + 1;

uint8_t *test_make_seed(uint32_t number, size_t *size)
{
    test_folder folder = test_folder_create(32 << 20);
    if (number == test_seed_count - 1) {
        test_write_slide(
            &folder, "a.tif",
            &(slide_options){.width = 32, .height = 16, .tile_size = 16, .factors = {2}});
    } else {
        write_seed(test_folder_path(&folder, "a.tif"), number / 6, number % 6);
    }
    uint8_t *bytes = test_read_file(test_folder_path(&folder, "a.tif"), size);
    test_write_bytes(&folder, "b.tif", bytes, *size);
    lm_image_release(test_open_image(&folder, "a.tif"));
    test_folder_destroy(&folder);
    return bytes;
}

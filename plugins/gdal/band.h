// The bands of a level, and its mask.
#ifndef LM_PLUGINS_GDAL_BAND_H
#define LM_PLUGINS_GDAL_BAND_H

#include "plugins/gdal/dataset.h"

namespace lamella
{

class Band final : public GDALRasterBand
{
  public:
    Band(Dataset &level, int number);

    GDALColorInterp GetColorInterpretation() override;
    GDALColorTable *GetColorTable() override;
    double GetNoDataValue(int *found) override;
    double GetScale(int *found) override;
    double GetOffset(int *found) override;
    int GetOverviewCount() override;
    GDALRasterBand *GetOverview(int index) override;
    int GetMaskFlags() override;
    GDALRasterBand *GetMaskBand() override;

  protected:
    CPLErr IReadBlock(int column, int row, void *data) override;
    CPLErr IRasterIO(GDALRWFlag direction, int x, int y, int width, int height, void *data,
                     int buffer_width, int buffer_height, GDALDataType type, GSpacing pixel_space,
                     GSpacing line_space, GDALRasterIOExtraArg *extra) override;

  private:
    double report_scaling(double value, int *found) const;

    Dataset &level_;
    const lamella_band &described_;
    std::unique_ptr<GDALColorTable> palette_;
};

class Mask final : public GDALRasterBand
{
  public:
    explicit Mask(Dataset &level);

    int GetOverviewCount() override;
    GDALRasterBand *GetOverview(int index) override;

  protected:
    CPLErr IReadBlock(int column, int row, void *data) override;

  private:
    Dataset &level_;
};

} // namespace lamella

#endif

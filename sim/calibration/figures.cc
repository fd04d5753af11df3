#include "sim/calibration/figures.h"

#include <map>
#include <string>

#include "trace/base/text.h"

namespace commreplay {
namespace {

void StoreShape(const Shape& shape, results::MeasuredShape& stored) {
  stored.set_op(std::string(shape.op == Op::kSend ? "sendrecv" : Name(shape.op)));
  stored.set_ranks(shape.ranks);
  stored.set_stride(shape.stride);
  const Overrides& machine = shape.machine;
  if (machine.gpus_per_node) stored.set_gpus_per_node(*machine.gpus_per_node);
  if (machine.fabric) stored.set_fabric(std::string(Name(*machine.fabric)));
  if (machine.nics_per_node) stored.set_nics_per_node(*machine.nics_per_node);
  if (machine.nic_gbps) stored.set_nic_gbps(*machine.nic_gbps);
}

}  // namespace

results::CalibrationReport FiguresOf(const Calibration& calibration, const System& base,
                                     std::span<const Measurement> measurements) {
  results::CalibrationReport figures;
  figures.set_system(Printable(calibration.system.name));
  figures.set_base_system(Printable(base.name));
  for (const FittedParameter& parameter : calibration.fitted) {
    results::FittedValue& stored = *figures.add_parameters();
    stored.set_name(parameter.name);
    stored.set_base(parameter.base);
    stored.set_fitted(parameter.value);
    stored.set_standard_error(parameter.relative_error);
  }
  for (const std::string& name : calibration.undetermined) figures.add_undetermined(name);

  std::map<Shape, int> place_of_shape;
  for (const Measurement& measurement : measurements) place_of_shape.try_emplace(measurement.shape);
  for (auto& [shape, place] : place_of_shape) {
    place = figures.shapes_size();
    StoreShape(shape, *figures.add_shapes());
  }
  for (size_t index = 0; index < measurements.size(); ++index) {
    results::MeasuredTime& time = *figures.add_measurements();
    time.set_shape(place_of_shape.at(measurements[index].shape));
    time.set_bytes(static_cast<double>(measurements[index].bytes));
    time.set_measured_us(measurements[index].time_us);
    time.set_before_us(calibration.before_us[index]);
    time.set_uncorrected_us(calibration.uncorrected_us[index]);
    time.set_after_us(calibration.after_us[index]);
  }
  return figures;
}

}  // namespace commreplay

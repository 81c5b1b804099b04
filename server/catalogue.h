#pragma once

#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cost/estimator/estimator.h"
#include "cost/store/record_table.h"

namespace costd {

// The estimator and the devices, for one state of the store.
class Catalogue {
 public:
  Catalogue(RecordTable& records, std::function<const Priors&()> priors,
            std::shared_ptr<FitCache> fits);

  const Estimator& estimator() const { return estimator_; }
  // Those that users added come first.
  const std::vector<Sheet>& sheets() const { return sheets_; }

  // Spells a device and an engine as the store does, and fills in their defaults. `new_sheets`
  // count too. It takes any name, as records may be of any device.
  Target Canonical(Target target, const std::vector<Sheet>& new_sheets = {}) const;
  // The same for a question, which needs a device and an engine that something is known of.
  const Knowledge& Find(const Target& target) const;
  // Tells the targets that a user names. An empty name takes all, and "cpu" any thread count.
  std::function<bool(const Target&)> Filter(const std::string& device,
                                            const std::string& engine) const;

 private:
  std::optional<Sheet> SheetOf(const Target& target) const;

  std::vector<Sheet> sheets_;
  std::vector<std::pair<Target, v1::Roofline>> rooflines_;
  Target local_;
  Estimator estimator_;
};

// Hands out the catalogue of the store as it is now. Thread-safe.
class Catalogues {
 public:
  // An empty path means the priors that are built in.
  Catalogues(RecordTable& records, const std::filesystem::path& priors,
             const std::filesystem::path& fits_folder);

  std::shared_ptr<const Catalogue> Current();

 private:
  RecordTable& records_;
  std::optional<Priors> priors_;
  std::shared_ptr<FitCache> fits_;
  std::mutex mutex_;
  RecordTable::Generation generation_{};
  std::shared_ptr<const Catalogue> current_;
};

}  // namespace costd

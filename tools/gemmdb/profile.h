// What `profile` and `report` share.
#pragma once

#include <string>

#include "json.h"
#include "report/profile.h"

namespace gd {

// With the stored times of `device`, or if that is empty, of the trace's GPU and this machine's CPU.
absl::StatusOr<Profile> load_profile(const std::string& trace, const Database& database,
                                     const std::string& device);

Json profile_json(const Profile& profile);

}  // namespace gd

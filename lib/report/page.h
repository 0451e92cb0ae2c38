#pragma once

#include <string>

namespace gd {

// The HTML report, with its scripts and styles inside it, around the JSON that page/page.js shows.
std::string report_page(const std::string& json);

}  // namespace gd

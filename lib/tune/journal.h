// What an unfinished campaign has done so far, in a file beside its database, so that a rerun can go on.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "tune/budget.h"

namespace gd {

// The results themselves are in the database. Losing a journal only makes a campaign start again, so a
// failure to write it is no error.
class Journal {
 public:
  // Reads what is there. `identity` is any text that tells this campaign from others on the database.
  Journal(const std::string& database, std::string_view identity);

  // Each is by the problem's text.
  const std::map<std::string, Standing>& standings() const { return standings_; }
  const std::map<std::string, bool>& tuned() const { return tuned_; }  // true if the machine was busy
  double spent_ms() const { return spent_ms_; }

  // So that a campaign that dies before its first result is known to be unfinished too.
  void create() const;
  void add_standing(const std::string& problem, const Standing& standing, double spent_ms);
  void add_tuned(const std::string& problem, bool busy, double spent_ms);
  void add_spent(double spent_ms) { append("- spent", spent_ms); }
  // Deletes the file.
  void discard();

 private:
  void append(const std::string& entry, double spent_ms);

  std::string path_;
  std::map<std::string, Standing> standings_;
  std::map<std::string, bool> tuned_;
  double spent_ms_ = 0;
};

// Whether any campaign has left its journal beside this database.
bool has_unfinished_campaign(const std::string& database);

}  // namespace gd

#include "store/csv.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "gtest/gtest.h"
#include "store/winner_table.h"

namespace gd {
namespace {

using Rows = std::vector<std::vector<std::string>>;

absl::StatusOr<Rows> rows_of(std::string_view text) {
  Rows rows;
  const absl::Status status = read_csv(text, "t.csv", [&](const CsvRow& row) {
    rows.push_back(row.cells);
    return row.cells[0] == "bad" ? absl::InvalidArgumentError("refused") : absl::OkStatus();
  });
  return status.ok() ? absl::StatusOr<Rows>(rows) : status;
}

TEST(Csv, FilesAsPeopleSaveThemReadAlike) {
  const Rows clean = {{"problem", "calls"}, {"1,2,3", "4"}};
  for (const char* text : {
           "problem,calls\n\"1,2,3\",4\n",
           "\xEF\xBB\xBFproblem,calls\r\n\"1,2,3\",4",
           "problem,calls\r\"1,2,3\",4\r",
           "problem;calls\n1,2,3;4\n",
           "\"problem\";\"calls\"\n\"1,2,3\";\"4\"\n",
           "problem\tcalls\n1,2,3\t4\n",
           "problem|calls\n1,2,3|4\n",
           "sep=;\nproblem;calls\n1,2,3;4\n",
           "problem,\tcalls\t\n\t\"1,2,3\",\t4\n",
           "\n# a comment; with a \" mark\n problem , calls ,,\n,,,\n\n \"1,2,3\" , 4\n\n",
       }) {
    EXPECT_EQ(rows_of(text).value(), clean) << text;
  }
}

TEST(Csv, ATitleDoesNotChooseTheSeparator) {
  EXPECT_EQ(rows_of("Shapes; second try\nm,n\n1,2\n").value().at(2), (std::vector<std::string>{"1", "2"}));
  EXPECT_EQ(rows_of("Shapes, second try\nm;n\n1;2\n").value().at(2), (std::vector<std::string>{"1", "2"}));
}

TEST(Csv, NotEveryHashBeginsAComment) {
  EXPECT_EQ(rows_of("#,,\n#m,n\n#,m\n#N/A,2\n#REF!,3\n").value(),
            (Rows{{"#", "m"}, {"#N/A", "2"}, {"#REF!", "3"}}));
}

TEST(Csv, ErrorsNameTheFileAndTheLine) {
  EXPECT_EQ(rows_of("a\r\n\r\n\"two\nlines\"\r\nbad\r\n").status().message(), "t.csv:5: refused");
  EXPECT_EQ(rows_of("a\n\"open,b\nc\n").status().message(), "t.csv:2: a quotation mark is never closed");
  EXPECT_EQ(rows_of(std::string(20000, ',')).status().message(), "t.csv:1: more than 16384 columns");
  EXPECT_TRUE(
      absl::StrContains(rows_of(std::string_view("\xFF\xFEm\0,\0", 6)).status().message(), "not UTF-8"));
}

TEST(Csv, FindsColumnsHoweverTheyAreSpelt) {
  const CsvRow header{1, {"M", "Time MS", "data-type"}};
  EXPECT_EQ(header.find({"time_ms"}), 1);
  EXPECT_EQ(header.find({"dtype", "data_type"}), 2);
  EXPECT_EQ(header.cell(header.find({"n"})), "");
}

TEST(Csv, TextStaysTextAndReadsBack) {
  const std::vector<std::string> cells = {"#1", "=1+1", "@x", "'=y", "say \"hi\"", "a;b", "two\nlines"};
  const std::string line = format_csv_row(cells);
  EXPECT_EQ(line, "\"#1\",'=1+1,'@x,''=y,\"say \"\"hi\"\"\",\"a;b\",\"two\nlines\"\n");
  EXPECT_EQ(rows_of(line).value(), Rows{cells});
}

const std::vector<DeviceWinners> kWinners = {
    {{"cpu", "=Zen, 4", "avx512", "l2=1M"},
     {{"16,16,16,1,f32", 2, "gemmdb", "Native mr=4", "1", 0.1 + 0.2, 0.5, false, 1798761600000},
      {"8,8,8,1,f16,NT", 2, "gemmdb", "Native mr=8", "1", 1e-5, 0, true, 0}}},
    {{"opencl", "Mali"}, {{"8,8,8,1,f32", 0, "arm", "Native m0=4", "", 7}}}};

TEST(WinnerTable, ReadsBackWithoutLoss) {
  EXPECT_TRUE(parse_winner_table(format_winner_table(kWinners), "t.csv").value() == kWinners);
}

TEST(WinnerTable, TakesATitleAndAnotherSpellingOfAProblem) {
  const std::string text = "Winners\n" + absl::StrReplaceAll(format_winner_table(kWinners),
                                                             {{"f16,NT", "Half,nt"}, {"time_ms", "Time MS"}});
  EXPECT_TRUE(parse_winner_table(text, "t.csv").value() == kWinners);
}

TEST(WinnerTable, ChecksOnlyTheWantedDevicesRows) {
  const std::string text = absl::StrReplaceAll(format_winner_table(kWinners), {{",7,", ",nan,"}});
  EXPECT_EQ(parse_winner_table(text, "t.csv").status().message(),
            "t.csv:4: 'nan' is not a value for time_ms");
  EXPECT_TRUE(parse_winner_table(text, "t.csv", [](const Device& d) { return d.backend == "cpu"; }).value() ==
              std::vector{kWinners[0]});
  EXPECT_EQ(parse_winner_table("problem,config\n", "t.csv").status().message(), "t.csv:1: no column backend");
  EXPECT_FALSE(parse_winner_table("1,2,3\n", "t.csv").ok());
}

}  // namespace
}  // namespace gd

// The cells of CSV files, as spreadsheets and NumPy write them, and as is safe to open in a spreadsheet.
#pragma once

#include "core/text.h"

namespace temper::tuner {

// A comma, a semicolon or a tab: the first that is not in quotes. With none of those, a space.
char csv_separator(std::string_view header);

// Removes a row's cells from the start of `text`, up to the line's end or a "# " comment. A quoted cell may
// hold line breaks. Spaces outside quotes are dropped, and so is the mark that `csv_row` adds.
Names take_csv_cells(std::string_view& text, char separator);

// With commas and a line ending. Text that a spreadsheet would take for a formula gets an apostrophe before
// it, which marks it as text. Numbers never do.
std::string csv_row(Names cells);

}  // namespace temper::tuner

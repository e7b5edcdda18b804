// Copying or printing a JSON value recurses, so a user's text is measured before it is parsed. The parser's
// own callback could do that, but then it takes quadratic time over a long array.
#pragma once

#include <string_view>

namespace temper {

// Rejects lists and objects more than `most` deep. Brackets in strings and comments don't count.
void check_json_nesting(std::string_view text, int most);

}  // namespace temper

// A limit on how deeply a user's JSON may nest. Copying or printing a JSON value recurses, so a deep one
// would overflow the stack. The text is checked before it is parsed, since the parser's own callback takes
// quadratic time over a long array.
#pragma once

#include <string_view>

namespace temper {

// Rejects lists and objects more than `most` deep. Brackets in strings and comments don't count.
void check_json_nesting(std::string_view text, int most);

}  // namespace temper

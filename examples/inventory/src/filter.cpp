#include "inventory.h"

#include <algorithm>

namespace inventory {

static Filter compile_term(const std::string &term) {
  if (term[0] == '!')
    return [inner = compile_term(term.substr(1))](const Item &item) { return !inner(item); };
  if (term[0] == '>')
    return [least = std::stol(term.substr(1))](const Item &item) { return item.count > least; };
  return [term](const Item &item) { return std::count(item.tags.begin(), item.tags.end(), term) > 0; };
}

Filter compile_filter(const std::string &query) {
  std::vector<Filter> terms;
  for (const std::string &term : split(query, ' '))
    terms.push_back(compile_term(term));
  return [terms](const Item &item) {
    return std::all_of(terms.begin(), terms.end(), [&](const Filter &term) { return term(item); });
  };
}

} // namespace inventory

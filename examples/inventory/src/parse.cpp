#include "inventory.h"

#include <stdexcept>

namespace inventory {

std::vector<std::string> split(const std::string &text, char separator) {
  std::vector<std::string> parts(1);
  for (char c : text) {
    if (c == separator)
      parts.emplace_back();
    else
      parts.back() += c;
  }
  return parts;
}

Stock parse(const std::string &text) {
  Stock stock;
  for (const std::string &line : split(text, '\n')) {
    std::vector<std::string> fields = split(line, ',');
    if (fields.size() != 4)
      throw std::invalid_argument("expected name,tags,count,cents: " + line);
    stock.add({fields[0], split(fields[1], ' '), std::stol(fields[2]), std::stol(fields[3])});
  }
  return stock;
}

} // namespace inventory

// Prints its argument, which is JSON that may have comments, as plain and
// indented JSON.
#include <cstdio>
#include <cstring>
#include <json/json.h>
#include <memory>

int main(int Count, char **Arguments) {
  if (Count != 2)
    return 2;
  const char *Text = Arguments[1];
  std::unique_ptr<Json::CharReader> Reader(
      Json::CharReaderBuilder().newCharReader());
  Json::Value Root;
  Json::String Faults;
  if (!Reader->parse(Text, Text + std::strlen(Text), &Root, &Faults)) {
    std::fputs(Faults.c_str(), stdout);
    return 1;
  }
  Json::StreamWriterBuilder Writer;
  Writer["commentStyle"] = "None";
  std::puts(Json::writeString(Writer, Root).c_str());
}

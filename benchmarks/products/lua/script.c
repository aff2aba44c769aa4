// A device that can be scripted in Lua.
#include "board.h"

#include <lauxlib.h>
#include <lualib.h>

static const char SCRIPT[] =
    "local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end\n"
    "assert(fib(15) == 610)\n"
    "local keys = {}\n"
    "for i = 1, 300 do keys[i] = i * 37 % 301 end\n"
    "table.sort(keys, function(a, b) return a > b end)\n"
    "for i = 1, 300 do assert(keys[i] == 301 - i) end\n"
    "assert(('on=1, off=22'):gsub('(%a+)=(%d+)', '%2:%1') == '1:on, 22:off')\n"
    "assert(string.format('%5.2f %04x %q', math.pi, 255, 'a\"') == ' 3.14 00ff "
    "\"a\\\\\"\"')\n"
    "assert(string.unpack('>i2', string.pack('<i2', 1)) == 256)\n"
    "assert(utf8.len('caf\\u{e9}') == 4 and 7 // 2 == 3 and 1 << 40 == 2 ^ "
    "40)\n"
    "local squares = coroutine.wrap(function()\n"
    "  for i = 1, 9 do coroutine.yield(i * i) end\n"
    "end)\n"
    "assert(squares() + squares() + squares() == 14)\n"
    "local ok, fault = pcall(error, {code = 7})\n"
    "assert(not ok and fault.code == 7 and not load('x = = 1'))\n"
    "assert(load(string.dump(function(x) return x + 1 end))(1) == 2)\n"
    "local freed = 0\n"
    "for i = 1, 50 do setmetatable({}, {__gc = function() freed = freed + 1 "
    "end}) end\n"
    "collectgarbage()\n"
    "return freed + setmetatable({}, {__index = function(_, key) return #key "
    "end}).four\n";

static const luaL_Reg LIBRARIES[] = {
    {LUA_GNAME, luaopen_base},       {LUA_COLIBNAME, luaopen_coroutine},
    {LUA_MATHLIBNAME, luaopen_math}, {LUA_STRLIBNAME, luaopen_string},
    {LUA_TABLIBNAME, luaopen_table}, {LUA_UTF8LIBNAME, luaopen_utf8}};

void self_test(void) {
  lua_State *lua = luaL_newstate();
  CHECK(lua);
  for (size_t index = 0; index < sizeof LIBRARIES / sizeof *LIBRARIES; ++index)
    luaL_requiref(lua, LIBRARIES[index].name, LIBRARIES[index].func, 1);
  if (luaL_dostring(lua, SCRIPT))
    board_fail(lua_tostring(lua, -1));
  CHECK(lua_tointeger(lua, -1) == 54);
  lua_close(lua);
}

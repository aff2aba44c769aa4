// Prints "ok" if the interpreter is right, and throws if not.
function same(found, wanted) {
  if (found !== wanted) throw new Error(found + " is not " + wanted);
}
function fib(n) {
  return n < 2 ? n : fib(n - 1) + fib(n - 2);
}
function Counter() {
  var count = 0;
  Object.defineProperty(this, "next", { get: function () { return ++count; } });
}

same(fib(18), 2584);
var keys = [];
for (var i = 1; i <= 300; i++) keys.push((i * 37) % 301);
keys.sort(function (a, b) { return b - a; });
keys.forEach(function (key, index) { same(key, 300 - index); });
same("on=1, off=22".replace(/([a-z]+)=(\d+)/g, "$2:$1"), "1:on, 22:off");
same(JSON.stringify(JSON.parse('{"a": [1.5e3, "\\u0041", null]}')), '{"a":[1500,"A",null]}');
same(1 / 8 + 1e3 + "", "1000.125");
same(new Date(Date.UTC(2024, 1, 30)).toISOString(), "2024-03-01T00:00:00.000Z");
var counter = new Counter();
same(counter.next + counter.next, 3);
var caught;
try { eval("var = 1"); } catch (error) { caught = error.name; }
same(caught, "SyntaxError");
print("ok");

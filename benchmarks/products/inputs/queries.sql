-- Each line of output is "ok" if SQLite is right.
CREATE TABLE parts(id INTEGER PRIMARY KEY, name TEXT UNIQUE, bin INTEGER, price REAL);
CREATE TABLE removed(id INTEGER);
CREATE TRIGGER note AFTER DELETE ON parts BEGIN INSERT INTO removed VALUES (old.id); END;
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)
  INSERT INTO parts SELECT i, printf('part-%05d', i * 7 % 5003), i % 10, i / 4.0 FROM n;
CREATE INDEX by_bin ON parts(bin, price);
SELECT iif(count(*) = 5000 AND sum(price) = 3125625, 'ok', 'sum') FROM parts;
SELECT iif(count(*) = 500, 'ok', 'join') FROM parts a JOIN parts b ON b.id = a.id * 10;
SELECT iif(min(n) = 500 AND max(n) = 500, 'ok', 'group')
  FROM (SELECT count(*) AS n FROM parts GROUP BY bin);
SELECT iif(max(total) = 12502500, 'ok', 'window')
  FROM (SELECT sum(id) OVER (ORDER BY name) AS total FROM parts);
BEGIN; DELETE FROM parts WHERE name LIKE 'part-%'; ROLLBACK;
DELETE FROM parts WHERE bin = 3;
SELECT iif(count(*) = 500, 'ok', 'trigger') FROM removed;
SELECT iif(json_extract('{"a": [1, {"b": 7}]}', '$.a[1].b') = 7, 'ok', 'json');
SELECT iif(date('2024-02-28', '+2 days') = '2024-03-01', 'ok', 'date');
VACUUM;
PRAGMA integrity_check;

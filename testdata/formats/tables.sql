CREATE DATABASE shop;
CREATE TABLE shop.sales TBLPROPERTIES ('format-version' = '3', 'write.delete.mode' = 'merge-on-read') AS
  SELECT i AS id, (i % 4)::int AS store, ['tea', 'café', 'a longer name than twelve bytes', NULL, ''][i % 5 + 1] AS item,
    (i * 7 % 61 * 0.25)::decimal(12,2) AS price, (i * 1234567890123456789.125)::decimal(30,3) AS wide, (i - 40)::double / 8 AS weight,
    DATE '2024-01-01' + (i % 45)::int AS day, TIMESTAMP '2024-01-01' + to_minutes(i * 97) AS sold, i % 3 = 0 AS paid
  FROM range(120) r(i);
CREATE TABLE shop.stores AS SELECT i::int AS store, ['north', 'south'][i % 2 + 1] AS region FROM range(4) r(i);
CREATE TABLE shop.visits AS SELECT i % 25 * 100000 AS code, ['web', 'shop'][i % 2 + 1] AS channel FROM range(60000) r(i);
CREATE TABLE shop.events TBLPROPERTIES ('write.delete.mode' = 'merge-on-read') AS SELECT i AS id FROM range(10) r(i);
CREATE TABLE shop.things (id int, tags array<string>, place struct<x:int,y:double>, counts map<string,int>, extra variant,
  code uuid, bytes binary, clock time, seen timestamptz, exact timestamp_ns, ratio float) TBLPROPERTIES ('format-version' = '3');
INSERT INTO shop.things SELECT i, ['a', NULL, i::string], {'x': i, 'y': 0.5}, MAP {'k': i}, parse_json('{"b": [1, 2.50], "a": "x"}'),
  '00000000-0000-4000-8000-00000000000' || i, 'ab', '01:02:03', '2024-01-01 00:00:00+00', '2024-01-01 00:00:00.123456789', i / 4 FROM range(4) r(i);

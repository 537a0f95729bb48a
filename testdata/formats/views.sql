CREATE EXTERNAL SCHEMA lake FROM ICEBERG CATALOG 'sandbox' DATABASE 'shop';
CREATE MATERIALIZED VIEW sums SORTKEY (store) AUTO REFRESH YES INTERVAL 300 AS
  SELECT store, count(*) AS n, count(item) AS items, sum(id) AS ids, sum(price) AS price, avg(price) AS mean, sum(wide) AS wide, sum(weight) AS weight,
    count(*) FILTER (WHERE paid) AS paid
  FROM lake.sales GROUP BY store;
CREATE MATERIALIZED VIEW statistics AS
  SELECT item, stddev(weight) AS deviation, var_pop(id) AS variance, corr(id, price) AS correlation, covar_samp(id, weight) AS covariance
  FROM lake.sales GROUP BY item;
CREATE MATERIALIZED VIEW extremes AS
  SELECT store, min(id) AS first_id, max(item) AS item, max(weight) AS weight, min(wide) AS wide, max(sold) AS sold, bool_and(paid) AS all_paid,
    bool_or(paid) AS any_paid, min_by(item, id) AS first_item, max_by(day, id) AS last_day
  FROM lake.sales GROUP BY store;
CREATE MATERIALIZED VIEW distincts AS SELECT paid, count(DISTINCT item) AS items, sum(DISTINCT price) AS prices FROM lake.sales GROUP BY paid;
CREATE MATERIALIZED VIEW distinct_rows AS SELECT DISTINCT day, paid FROM lake.sales;
CREATE MATERIALIZED VIEW hidden AS SELECT day, count(*) AS n FROM lake.sales GROUP BY day HAVING count(*) > 2;
CREATE MATERIALIZED VIEW rolled AS
  SELECT region, date_trunc('month', sold) AS month, sum(price) AS price FROM lake.sales JOIN lake.stores USING (store) GROUP BY ROLLUP (1, 2);
CREATE MATERIALIZED VIEW stored_join AS
  SELECT s.item, v.channel, count(*) AS n FROM lake.sales s LEFT JOIN lake.visits v ON s.id * 100000 = v.code GROUP BY 1, 2;
CREATE MATERIALIZED VIEW joined_groups AS
  SELECT s.id, s.item, d.n FROM lake.sales s LEFT JOIN (SELECT price, count(*) AS n FROM lake.sales GROUP BY price) d ON s.price = d.price;
CREATE MATERIALIZED VIEW subqueries AS
  SELECT id FROM lake.sales s WHERE price > (SELECT avg(price) FROM lake.sales WHERE day = s.day) AND id NOT IN (SELECT store FROM lake.stores);
CREATE MATERIALIZED VIEW excepted AS SELECT id % 20 AS n FROM lake.sales EXCEPT ALL SELECT store FROM lake.stores;
CREATE MATERIALIZED VIEW sorted AS
  SELECT store, median(price) AS middle, listagg(item, ',') WITHIN GROUP (ORDER BY id DESC) AS items FROM lake.sales GROUP BY store;
CREATE MATERIALIZED VIEW windows AS
  SELECT id, rank() OVER w AS place, sum(price) OVER w AS running, lag(day) OVER w AS previous FROM lake.sales
  WINDOW w AS (PARTITION BY store ORDER BY item DESC NULLS FIRST, weight, wide, id);
CREATE MATERIALIZED VIEW top AS SELECT id, price FROM lake.sales ORDER BY price DESC, id LIMIT 10;
CREATE MATERIALIZED VIEW expressions AS
  SELECT id, CASE WHEN paid THEN upper(item) ELSE coalesce(item, '?') || '!' END AS label, (price * 1.1)::int AS rounded, extract(dow FROM day) AS weekday
  FROM lake.sales WHERE (item LIKE '%a%' OR store IN (1, 2)) AND weight BETWEEN -4 AND 50 AND day < CURRENT_DATE;
CREATE MATERIALIZED VIEW every_type AS SELECT *, id::smallint AS small, seen - TIMESTAMPTZ '2023-12-30 12:00:00+00' AS span FROM lake.things;
CREATE MATERIALIZED VIEW file_pack AS SELECT id, repeat(id::varchar || ' ', 600) AS text FROM lake.sales;
CREATE MATERIALIZED VIEW lagging AS SELECT sum(n) AS n, max(price) AS price FROM sums;
CREATE MATERIALIZED VIEW resuming WITH (on_snapshot_expiry = 'resume') AS SELECT sum(id) AS ids FROM lake.events;
CREATE MATERIALIZED VIEW pinned WITH (pin_snapshots = true) AS SELECT region, count(*) AS n FROM lake.stores GROUP BY region;
CREATE MATERIALIZED VIEW lake.published USING ICEBERG PARTITIONED BY (paid) AS SELECT paid, store, sum(price) AS price FROM lake.sales GROUP BY 1, 2;
CREATE MATERIALIZED VIEW recomputed AS SELECT list_sort(list(id)) AS ids FROM lake.sales;

-- Nexmark's queries for Flink. The line that names a query lists the fields that are decoded for it, which are the
-- columns of the views person, auction and bid. There dateTime is named ts, and with "watermark" it is a time attribute.
-- With "unbatched" it runs without mini-batches, which would slow it.
-- A query's last statement is its result, which goes to the table "output" if it has made one.

-- q0: bid(auction bidder price dateTime extra)
SELECT auction, bidder, price, ts, extra FROM bid;

-- q1: bid(auction bidder price dateTime extra)
SELECT auction, bidder, CAST(price * 0.908 AS DECIMAL(18, 3)), ts, extra FROM bid;

-- q2: bid(auction price)
SELECT auction, price FROM bid WHERE auction % 123 = 0;

-- q3: person(id name city state) auction(id seller category) unbatched
SELECT name, city, state, a.id FROM auction a JOIN person p ON a.seller = p.id
WHERE category = 10 AND state IN ('CA', 'ID', 'OR');

-- q4: auction(id dateTime expires category) bid(auction price dateTime) unbatched
WITH finals AS (
    SELECT category, MAX(price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
    GROUP BY id, category)
SELECT category, AVG(price) FROM finals GROUP BY category;

-- q5: watermark bid(auction dateTime)
WITH counts AS (
    SELECT window_start, window_end, auction, COUNT(*) AS bids
    FROM HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
    GROUP BY window_start, window_end, auction
), peaks AS (
    SELECT window_start, window_end, MAX(bids) AS most FROM counts GROUP BY window_start, window_end)
SELECT auction, bids
FROM counts c JOIN peaks p ON c.window_start = p.window_start AND c.window_end = p.window_end AND bids >= most;

-- q6: auction(id dateTime expires seller) bid(auction price dateTime) unbatched
WITH finals AS (
    SELECT seller, id, expires, MAX(price) AS price
    FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires
    GROUP BY seller, id, expires
), ranked AS (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id) AS place FROM finals)
SELECT seller, AVG(price) FROM ranked WHERE place <= 10 GROUP BY seller;

-- q7: watermark bid(auction bidder price dateTime extra) unbatched
WITH peaks AS (
    SELECT window_end, MAX(price) AS highest
    FROM TUMBLE(TABLE bid, DESCRIPTOR(ts), INTERVAL '10' SECOND)
    GROUP BY window_start, window_end)
SELECT auction, price, bidder, ts, extra
FROM bid JOIN peaks ON price = highest AND ts BETWEEN window_end - INTERVAL '10' SECOND AND window_end;

-- q8: watermark person(id name dateTime) auction(seller dateTime)
WITH people AS (
    SELECT window_start, window_end, id, name
    FROM TUMBLE(TABLE person, DESCRIPTOR(ts), INTERVAL '10' SECOND)
    GROUP BY window_start, window_end, id, name
), sellers AS (
    SELECT window_start, window_end, seller
    FROM TUMBLE(TABLE auction, DESCRIPTOR(ts), INTERVAL '10' SECOND)
    GROUP BY window_start, window_end, seller)
SELECT id, name, p.window_start
FROM people p JOIN sellers s ON id = seller AND p.window_start = s.window_start AND p.window_end = s.window_end;

-- q9: auction(id itemName description initialBid reserve dateTime expires seller category extra) bid(auction bidder price dateTime extra)
WITH ranked AS (
    SELECT a.*, auction, bidder, price, b.ts AS bid_time, b.extra AS bid_extra,
        ROW_NUMBER() OVER (PARTITION BY id ORDER BY price DESC, b.ts) AS place
    FROM auction a JOIN bid b ON b.auction = a.id AND b.ts BETWEEN a.ts AND a.expires)
SELECT id, itemName, description, initialBid, reserve, ts, expires, seller, category, extra,
    auction, bidder, price, bid_time, bid_extra
FROM ranked WHERE place <= 1;

-- q10: bid(auction bidder price dateTime extra)
CREATE TABLE output (auction BIGINT, bidder BIGINT, price BIGINT, ts TIMESTAMP(3), extra STRING, dt STRING, hm STRING)
PARTITIONED BY (dt, hm) WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = '$FOLDER');
SELECT auction, bidder, price, ts, extra, DATE_FORMAT(ts, 'yyyy-MM-dd'), DATE_FORMAT(ts, 'HH:mm') FROM bid;

-- q11: watermark bid(bidder dateTime)
SELECT bidder, COUNT(*), SESSION_START(ts, INTERVAL '10' SECOND), SESSION_END(ts, INTERVAL '10' SECOND)
FROM bid GROUP BY bidder, SESSION(ts, INTERVAL '10' SECOND);

-- q12: bid(bidder)
CREATE TEMPORARY VIEW clocked AS SELECT bidder, PROCTIME() AS arrival FROM bid;
SELECT bidder, COUNT(*), window_start, window_end
FROM TUMBLE(TABLE clocked, DESCRIPTOR(arrival), INTERVAL '10' SECOND)
GROUP BY window_start, window_end, bidder;

-- q13: bid(auction bidder price dateTime)
CREATE TABLE side_input (id BIGINT, label STRING) WITH ('connector' = 'side-input');
SELECT auction, bidder, price, ts, label
FROM (SELECT *, PROCTIME() AS arrival FROM bid) b
JOIN side_input FOR SYSTEM_TIME AS OF b.arrival ON id = MOD(auction, CAST(10000 AS BIGINT));

-- q14: bid(auction bidder price dateTime extra)
CREATE TEMPORARY FUNCTION count_char AS 'gale.peers.flink.nexmark.CountChar';
SELECT auction, bidder, CAST(price * 0.908 AS DECIMAL(18, 3)),
    CASE WHEN HOUR(ts) BETWEEN 8 AND 18 THEN 'dayTime' WHEN HOUR(ts) IN (7, 19) THEN 'otherTime' ELSE 'nightTime' END,
    ts, extra, count_char(extra, 'c')
FROM bid WHERE price * 908 > 1000000000 AND price * 908 < 50000000000;

-- q15: bid(auction bidder price dateTime)
WITH graded AS (
    SELECT *, FLOOR(ts TO DAY) AS midnight,
        price < 10000 AS low, price BETWEEN 10000 AND 999999 AS middle, price > 999999 AS high
    FROM bid)
SELECT midnight, COUNT(*), COUNT(*) FILTER (WHERE low), COUNT(*) FILTER (WHERE middle), COUNT(*) FILTER (WHERE high),
    COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE low),
    COUNT(DISTINCT bidder) FILTER (WHERE middle), COUNT(DISTINCT bidder) FILTER (WHERE high),
    COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE low),
    COUNT(DISTINCT auction) FILTER (WHERE middle), COUNT(DISTINCT auction) FILTER (WHERE high)
FROM graded GROUP BY midnight;

-- q16: bid(auction bidder price channel dateTime)
WITH graded AS (
    SELECT *, FLOOR(ts TO DAY) AS midnight,
        price < 10000 AS low, price BETWEEN 10000 AND 999999 AS middle, price > 999999 AS high
    FROM bid)
SELECT channel, midnight, MAX(FLOOR(ts TO MINUTE)),
    COUNT(*), COUNT(*) FILTER (WHERE low), COUNT(*) FILTER (WHERE middle), COUNT(*) FILTER (WHERE high),
    COUNT(DISTINCT bidder), COUNT(DISTINCT bidder) FILTER (WHERE low),
    COUNT(DISTINCT bidder) FILTER (WHERE middle), COUNT(DISTINCT bidder) FILTER (WHERE high),
    COUNT(DISTINCT auction), COUNT(DISTINCT auction) FILTER (WHERE low),
    COUNT(DISTINCT auction) FILTER (WHERE middle), COUNT(DISTINCT auction) FILTER (WHERE high)
FROM graded GROUP BY channel, midnight;

-- q17: bid(auction price dateTime)
WITH graded AS (
    SELECT *, FLOOR(ts TO DAY) AS midnight,
        price < 10000 AS low, price BETWEEN 10000 AND 999999 AS middle, price > 999999 AS high
    FROM bid)
SELECT auction, midnight, COUNT(*), COUNT(*) FILTER (WHERE low), COUNT(*) FILTER (WHERE middle), COUNT(*) FILTER (WHERE high),
    MIN(price), MAX(price), AVG(price), SUM(price)
FROM graded GROUP BY auction, midnight;

-- q18: watermark bid(auction bidder price channel url dateTime extra) unbatched
WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY ts DESC) AS place FROM bid)
SELECT auction, bidder, price, channel, url, ts, extra FROM ranked WHERE place <= 1;

-- q19: bid(auction bidder price channel url dateTime extra) unbatched
WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bid)
SELECT * FROM ranked WHERE place <= 10;

-- q20: auction(id itemName description initialBid reserve dateTime expires seller category extra) bid(auction bidder price channel url dateTime extra) unbatched
SELECT b.*, itemName, description, initialBid, reserve, a.ts AS opens, expires, seller, category, a.extra AS auction_extra
FROM bid b JOIN auction a ON b.auction = a.id WHERE category = 10;

-- q21: bid(auction bidder price channel url)
WITH identified AS (
    SELECT auction, bidder, price, channel,
        CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
        ELSE REGEXP_EXTRACT(url, '(?:^|&)channel_id=([^&]*)', 1) END AS channel_id
    FROM bid)
SELECT * FROM identified WHERE channel_id IS NOT NULL;

-- q22: bid(auction bidder price channel url)
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5) FROM bid;

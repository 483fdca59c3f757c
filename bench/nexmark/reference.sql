-- The right result of each query, as a view for DuckDB over all of the events.

CREATE TABLE events AS FROM read_json(getvariable('events'), format = 'newline_delimited', columns = {
    event_type: 'INT',
    person: 'STRUCT(id BIGINT, name TEXT, city TEXT, state TEXT, dateTime TIMESTAMP)',
    auction: 'STRUCT(id BIGINT, itemName TEXT, description TEXT, initialBid BIGINT, reserve BIGINT,
        dateTime TIMESTAMP, expires TIMESTAMP, seller BIGINT, category BIGINT, extra TEXT)',
    bid: 'STRUCT(auction BIGINT, bidder BIGINT, price BIGINT, channel TEXT, url TEXT, dateTime TIMESTAMP, extra TEXT)'});
CREATE TABLE people AS SELECT person.* FROM events WHERE event_type = 0;
CREATE TABLE auctions AS SELECT auction.* FROM events WHERE event_type = 1;
CREATE TABLE bids AS SELECT bid.* FROM events WHERE event_type = 2;
DROP TABLE events;
CREATE TABLE side_input AS FROM read_csv(getvariable('side_input'), header = true, columns = {key: 'BIGINT', value: 'TEXT'});

CREATE MACRO ten_seconds(t) AS time_bucket(INTERVAL 10 SECOND, t);
CREATE MACRO day_of(t) AS date_trunc('day', t)::TIMESTAMP;

CREATE VIEW valid_bids AS
SELECT a.*, b.auction, b.bidder, b.price, b.dateTime AS bid_time, b.extra AS bid_extra
FROM auctions a JOIN bids b ON b.auction = a.id AND b.dateTime BETWEEN a.dateTime AND a.expires;

CREATE VIEW final_prices AS SELECT id, category, seller, expires, max(price) AS price FROM valid_bids GROUP BY ALL;

CREATE VIEW graded_bids AS
SELECT *, price < 10000 AS low, price BETWEEN 10000 AND 999999 AS middle, price > 999999 AS high FROM bids;

CREATE VIEW q0 AS SELECT auction, bidder, price, dateTime, extra FROM bids;

CREATE VIEW q1 AS SELECT auction, bidder, price * 0.908, dateTime, extra FROM bids;

CREATE VIEW q2 AS SELECT auction, price FROM bids WHERE auction % 123 = 0;

CREATE VIEW q3 AS
SELECT name, city, state, a.id FROM people p JOIN auctions a ON a.seller = p.id
WHERE category = 10 AND state IN ('CA', 'ID', 'OR');

CREATE VIEW q4 AS SELECT category, sum(price) // count(*) FROM final_prices GROUP BY category;

CREATE VIEW q5 AS
SELECT auction, count(*) AS n
FROM (SELECT auction, epoch_ms(dateTime) // 2000 - back AS slide FROM bids, range(5) AS steps(back))
GROUP BY slide, auction
QUALIFY n = max(n) OVER (PARTITION BY slide);

CREATE VIEW q6 AS
SELECT seller, sum(price) // count(*)
FROM (FROM final_prices QUALIFY row_number() OVER (PARTITION BY seller ORDER BY expires DESC, id) <= 10)
GROUP BY seller;

CREATE VIEW q7 AS
SELECT auction, price, bidder, dateTime, extra
FROM bids JOIN (SELECT ten_seconds(dateTime) AS opens, max(price) AS highest FROM bids GROUP BY opens)
ON price = highest AND dateTime BETWEEN opens AND opens + INTERVAL 10 SECOND;

CREATE VIEW q8 AS
SELECT DISTINCT p.id, name, ten_seconds(p.dateTime)
FROM people p JOIN auctions a ON a.seller = p.id AND ten_seconds(a.dateTime) = ten_seconds(p.dateTime);

CREATE VIEW q9 AS FROM valid_bids QUALIFY row_number() OVER (PARTITION BY id ORDER BY price DESC, bid_time) = 1;

-- The last column is the hour of the row's folder.
CREATE VIEW q10 AS SELECT *, date_trunc('hour', dateTime) FROM q0;

CREATE VIEW q11 AS
WITH marked AS (
    SELECT bidder, dateTime,
        coalesce(dateTime - lag(dateTime) OVER (PARTITION BY bidder ORDER BY dateTime) >= INTERVAL 10 SECOND, true) AS begins
    FROM bids
), numbered AS (
    SELECT bidder, dateTime, sum(begins::INT) OVER (PARTITION BY bidder ORDER BY dateTime) AS session FROM marked
)
SELECT bidder, count(*), min(dateTime), max(dateTime) + INTERVAL 10 SECOND FROM numbered GROUP BY bidder, session;

-- An engine's row with a count of n stands for n of these.
CREATE VIEW q12 AS SELECT bidder FROM bids;

CREATE VIEW q13 AS SELECT auction, bidder, price, dateTime, value FROM bids JOIN side_input ON key = auction % 10000;

CREATE VIEW q14 AS
SELECT auction, bidder, price * 0.908 AS euros,
    CASE WHEN hour(dateTime) IN (7, 19) THEN 'otherTime' WHEN hour(dateTime) BETWEEN 8 AND 18 THEN 'dayTime' ELSE 'nightTime' END,
    dateTime, extra, strlen(extra) - strlen(replace(extra, 'c', ''))
FROM bids WHERE euros > 1000000 AND euros < 50000000;

CREATE VIEW q15 AS
SELECT day_of(dateTime), count(*), count_if(low), count_if(middle), count_if(high),
    count(DISTINCT bidder), count(DISTINCT bidder) FILTER (low), count(DISTINCT bidder) FILTER (middle), count(DISTINCT bidder) FILTER (high),
    count(DISTINCT auction), count(DISTINCT auction) FILTER (low), count(DISTINCT auction) FILTER (middle), count(DISTINCT auction) FILTER (high)
FROM graded_bids GROUP BY ALL;

CREATE VIEW q16 AS
SELECT channel, day_of(dateTime), max(date_trunc('minute', dateTime)), count(*), count_if(low), count_if(middle), count_if(high),
    count(DISTINCT bidder), count(DISTINCT bidder) FILTER (low), count(DISTINCT bidder) FILTER (middle), count(DISTINCT bidder) FILTER (high),
    count(DISTINCT auction), count(DISTINCT auction) FILTER (low), count(DISTINCT auction) FILTER (middle), count(DISTINCT auction) FILTER (high)
FROM graded_bids GROUP BY ALL;

CREATE VIEW q17 AS
SELECT auction, day_of(dateTime), count(*), count_if(low), count_if(middle), count_if(high),
    min(price), max(price), sum(price) // count(*), sum(price)
FROM graded_bids GROUP BY ALL;

CREATE VIEW q18 AS FROM bids QUALIFY row_number() OVER (PARTITION BY auction, bidder ORDER BY dateTime DESC) = 1;

CREATE VIEW q19 AS SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC) AS place FROM bids QUALIFY place <= 10;

CREATE VIEW q20 AS SELECT b.*, a.* EXCLUDE (id) FROM bids b JOIN auctions a ON a.id = b.auction WHERE category = 10;

CREATE VIEW q21 AS
SELECT auction, bidder, price, channel, coalesce(
    (list_position(['apple', 'google', 'facebook', 'baidu'], lower(channel)) - 1)::TEXT,
    regexp_extract_all(url, '(?:^|&)channel_id=([^&]*)', 1)[1]) AS channel_id
FROM bids WHERE channel_id IS NOT NULL;

CREATE VIEW q22 AS
SELECT auction, bidder, price, channel, split_part(url, '/', 4), split_part(url, '/', 5), split_part(url, '/', 6) FROM bids;

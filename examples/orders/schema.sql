-- Made-up data, in SQL that both SQLite and PostgreSQL take.
CREATE TABLE users (
    id integer PRIMARY KEY,
    name text NOT NULL,
    email text NOT NULL,
    password_hash text NOT NULL
);

CREATE TABLE orders (
    id integer PRIMARY KEY,
    user_id integer NOT NULL REFERENCES users (id),
    placed date NOT NULL,
    status text NOT NULL,
    total_cents integer NOT NULL,
    card_number text NOT NULL
);
CREATE INDEX orders_by_user ON orders (user_id, placed);

-- The agent sees these two views, and neither the password nor the card.
CREATE VIEW user_profiles AS SELECT id, name, email FROM users;
CREATE VIEW user_orders AS SELECT id, user_id, placed, status, total_cents FROM orders;

INSERT INTO users VALUES
    (1, 'Customer One', 'one@example.com', 'not-a-real-hash'),
    (2, 'Customer Two', 'two@example.com', 'not-a-real-hash');

WITH RECURSIVE days (n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM days WHERE n < 27)
INSERT INTO orders
SELECT 1000 + n, CASE WHEN n % 4 = 0 THEN 2 ELSE 1 END, date('2026-11-' || n),
    CASE WHEN n > 24 THEN 'open' ELSE 'shipped' END, 500 + n * 731 % 9000, 'not-a-real-card'
FROM days;

DELETE FROM shop.sales WHERE id < 6 OR id > 116 OR price = 15;
UPDATE shop.sales SET price = price + 1, item = 'tea', day = day + 1 WHERE id % 13 = 0;
INSERT INTO shop.stores VALUES (4, 'west');
INSERT INTO shop.visits VALUES (5000000, 'phone');
DELETE FROM shop.things WHERE id = 1;
INSERT INTO shop.events VALUES (100);
VACUUM shop.events;

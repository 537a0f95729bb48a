DELETE FROM shop.sales WHERE id % 17 = 3;
DELETE FROM shop.events WHERE id = 3;

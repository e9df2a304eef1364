-- event
SELECT count(*) AS audience FROM `people` p1 LEFT SEMI JOIN (SELECT e1.`id` AS id FROM `people_purchase` e1 WHERE (e1.`event_time` IS NOT NULL AND e1.`event_time` >= CAST('2024-02-11 15:30:00.000' AS TIMESTAMP)) GROUP BY e1.`id` HAVING (count(*) >= 2 AND coalesce(sum(CASE WHEN e1.`amount` IS NOT NULL THEN CAST(greatest(CAST(-1e+27 AS DOUBLE), least(CAST(1e+27 AS DOUBLE), floor(e1.`amount` * CAST(1e+06 AS DOUBLE) + CAST(0.5 AS DOUBLE)))) AS DECIMAL(38,0)) END), 0) >= 100000001)) set1 ON set1.id = p1.`id`;

-- ids and bucket
SELECT count(*) AS audience FROM `people` p1 WHERE (p1.`id` IN (1, 2) OR (pmod(murmur_hash(concat('spring:', CAST(p1.`id` AS STRING))), 10000) BETWEEN 0 AND 999));

-- lists
SELECT count(*) AS audience FROM `people` p1, (SELECT count(CASE WHEN (i.`value` IS NOT NULL AND i.`value` = 'golf' AND coalesce(i.`weight`, CAST(1 AS DOUBLE)) >= CAST(0.5 AS DOUBLE)) THEN 1 END) AS n1, count(CASE WHEN (i.`value` IS NOT NULL AND (i.`value` = 'auto' OR instr(i.`value`, 'auto/') = 1)) THEN 1 END) AS n2 FROM p1.`interest` i) items1, (SELECT count(CASE WHEN (i.`value` IS NOT NULL AND i.`value` >= 4 AND coalesce(i.`weight`, CAST(1 AS DOUBLE)) < CAST(1 AS DOUBLE)) THEN 1 END) AS n1 FROM p1.`sizes` i) items2, (SELECT count(CASE WHEN i.`value` IS NOT NULL THEN 1 END) AS n1 FROM p1.`stores` i) items3, (SELECT count(CASE WHEN (i.`value` IS NOT NULL AND i.`value` = DATE '2024-03-12') THEN 1 END) AS n1 FROM p1.`visits` i) items4 WHERE ((items1.n1 > 0 OR items2.n1 > 0 OR items3.n1 > 0 OR items4.n1 > 0) OR NOT (items1.n2 > 0));

-- no event
SELECT count(*) AS audience FROM `people` p1 LEFT OUTER JOIN (SELECT DISTINCT id FROM (SELECT e1.`id` AS id FROM `people_purchase` e1 WHERE e1.`event_time` IS NOT NULL) ids) set1 ON set1.id = p1.`id` WHERE NOT (set1.id IS NOT NULL);

-- plain tags
SELECT count(*) AS audience FROM `people` p1 WHERE (p1.`age` IS NOT NULL AND (p1.`age` >= 18 AND p1.`age` <= 30)) AND (p1.`spend` IS NOT NULL AND p1.`spend` >= CAST(0.1 AS DOUBLE)) AND NOT ((p1.`member` IS NOT NULL AND p1.`member` = true));

-- related
WITH target1 AS (SELECT p2.`id` AS id FROM `people` p2 WHERE (p2.`member` IS NOT NULL AND p2.`member` = true)) SELECT count(*) AS audience FROM `people` p1 LEFT SEMI JOIN (SELECT l1.`from_id` AS id FROM `people_similar` l1 LEFT SEMI JOIN (SELECT id FROM target1) set1 ON set1.id = l1.`to_id` WHERE (l1.`score` IS NOT NULL AND l1.`score` > CAST(0.5 AS DOUBLE)) UNION DISTINCT SELECT l2.`to_id` AS id FROM `people_similar` l2 LEFT SEMI JOIN (SELECT id FROM target1) set2 ON set2.id = l2.`from_id` WHERE (l2.`score` IS NOT NULL AND l2.`score` > CAST(0.5 AS DOUBLE))) set3 ON set3.id = p1.`id`;

-- related under or
WITH target1 AS (SELECT p2.`id` AS id FROM `people` p2 WHERE (p2.`member` IS NOT NULL AND p2.`member` = true)) SELECT count(*) AS audience FROM `people` p1 LEFT OUTER JOIN (SELECT l1.`from_id` AS id FROM `people_similar` l1 LEFT SEMI JOIN (SELECT id FROM target1) set1 ON set1.id = l1.`to_id` WHERE (l1.`score` IS NOT NULL AND l1.`score` > CAST(0.5 AS DOUBLE)) UNION DISTINCT SELECT l2.`to_id` AS id FROM `people_similar` l2 LEFT SEMI JOIN (SELECT id FROM target1) set2 ON set2.id = l2.`from_id` WHERE (l2.`score` IS NOT NULL AND l2.`score` > CAST(0.5 AS DOUBLE))) set3 ON set3.id = p1.`id` WHERE ((p1.`age` IS NOT NULL AND p1.`age` = 30) OR NOT (set3.id IS NOT NULL));

-- sequence
SELECT count(*) AS audience FROM `people` p1 LEFT SEMI JOIN (SELECT DISTINCT id FROM (SELECT id, ms, CASE WHEN fits3 = 1 THEN max(start2) OVER (PARTITION BY id ORDER BY ms ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) END AS start3 FROM (SELECT id, ms, CASE WHEN fits2 = 1 THEN max(start1) OVER (PARTITION BY id ORDER BY ms ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) END AS start2, fits3 FROM (SELECT id, ms, max(CASE WHEN step = 1 THEN ms END) AS start1, max(CASE WHEN step = 2 THEN 1 END) AS fits2, max(CASE WHEN step = 3 THEN 1 END) AS fits3 FROM (SELECT id, ms, 1 AS step FROM (SELECT e1.`id` AS id, (utc_to_unix_micros(date_trunc('milliseconds', e1.`event_time`)) DIV 1000) AS ms FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) step1 UNION ALL SELECT id, ms, 2 AS step FROM (SELECT e2.`id` AS id, (utc_to_unix_micros(date_trunc('milliseconds', e2.`event_time`)) DIV 1000) AS ms FROM `people_purchase` e2 WHERE e2.`event_time` IS NOT NULL AND e2.`amount` IS NOT NULL) step2 UNION ALL SELECT id, ms, 3 AS step FROM (SELECT e3.`id` AS id, (utc_to_unix_micros(date_trunc('milliseconds', e3.`event_time`)) DIV 1000) AS ms FROM `people_view` e3 WHERE e3.`event_time` IS NOT NULL) step3) marks GROUP BY id, ms) AS chains1) AS chains2) AS chains WHERE ms - start3 <= 604800000) set1 ON set1.id = p1.`id`;

-- text
SELECT count(*) AS audience FROM `people` p1 WHERE (p1.`u57ceu5e02` IS NOT NULL AND (p1.`u57ceu5e02` IN ('\0007', '?', 'a\\b', 'it\'s') OR instr(p1.`u57ceu5e02`, '100%') = 1 OR instr(p1.`u57ceu5e02`, '_') > 0));

-- times
SELECT count(*) AS audience FROM `people` p1 WHERE (p1.`joined` IS NOT NULL AND p1.`joined` >= DATE '2024-01-31') AND (p1.`last_seen` IS NOT NULL AND (p1.`last_seen` >= CAST('2024-03-12 03:30:00.000' AS TIMESTAMP) AND p1.`last_seen` < CAST('2024-03-12 16:00:00.000' AS TIMESTAMP)));

-- version
SELECT count(*) AS audience FROM `people` p1 WHERE (p1.`app` IS NOT NULL AND concat(lpad(split_part(p1.`app`, '.', 1), 10, '0'), lpad(split_part(p1.`app`, '.', 2), 10, '0'), lpad(split_part(p1.`app`, '.', 3), 10, '0'), lpad(split_part(p1.`app`, '.', 4), 10, '0'), lpad(split_part(p1.`app`, '.', 5), 10, '0'), lpad(split_part(p1.`app`, '.', 6), 10, '0')) >= '000000000800000000100000000000000000000000000000000000000000');

-- related, not optimised
WITH target1 AS (SELECT p2.`id` AS id FROM `people` p2 WHERE (p2.`member` IS NOT NULL AND p2.`member` = true)) SELECT count(*) AS audience FROM `people` p1 LEFT SEMI JOIN (SELECT CASE WHEN link.from_id = far.id THEN link.to_id ELSE link.from_id END AS id FROM (SELECT l1.`from_id` AS from_id, l1.`to_id` AS to_id FROM `people_similar` l1 WHERE (l1.`score` IS NOT NULL AND l1.`score` > CAST(0.5 AS DOUBLE))) AS link INNER JOIN target1 far ON link.from_id = far.id OR link.to_id = far.id) set1 ON set1.id = p1.`id`;

-- those who viewed, and their sizes
SELECT count(*) AS audience FROM `people` p1 LEFT SEMI JOIN (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) set1 ON set1.id = p1.`id`;

-- those who viewed, and their sizes
SELECT count(CASE WHEN leaf1 THEN 1 END) AS audience1, count(CASE WHEN NOT (leaf1) THEN 1 END) AS audience2, count(*) AS audience3 FROM (SELECT p1.`id` AS id, set1.id IS NOT NULL AS leaf1 FROM `people` p1 LEFT OUTER JOIN (SELECT DISTINCT id FROM (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) ids) set1 ON set1.id = p1.`id`) AS leaves;

-- those who viewed, and their sizes
SELECT p1.`id` AS id FROM `people` p1 LEFT SEMI JOIN (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) set1 ON set1.id = p1.`id` WHERE p1.`id` > 7 ORDER BY 1 LIMIT 10;

-- those who viewed, and their sizes
SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL;

-- those who viewed, and their sizes
SELECT count(*), count(CASE WHEN copies > 1 THEN 1 END), min(CASE WHEN copies > 1 THEN id END) FROM (SELECT p1.`id` AS id, count(*) AS copies FROM `people` p1 GROUP BY p1.`id`) AS ids;

-- those who viewed, and their sizes
SELECT count(CASE WHEN (set1.id IS NOT NULL AND items1.n1 > 0) THEN 1 END), count(CASE WHEN set1.id IS NOT NULL THEN 1 END), count(*) FROM `people` p1, (SELECT count(CASE WHEN i.`value` IS NOT NULL THEN 1 END) AS n1 FROM p1.`sizes` i) items1 LEFT OUTER JOIN (SELECT DISTINCT id FROM (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) ids) set1 ON set1.id = p1.`id`;

-- those who viewed, and their sizes
SELECT count(DISTINCT item1.`value`) FROM `people` p1 LEFT SEMI JOIN (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) set1 ON set1.id = p1.`id`, p1.`sizes` item1 WHERE item1.`value` IS NOT NULL;

-- those who viewed, and their sizes
SELECT item1.`value`, count(CASE WHEN set1.id IS NOT NULL THEN 1 END), count(*) FROM `people` p1 LEFT OUTER JOIN (SELECT DISTINCT id FROM (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) ids) set1 ON set1.id = p1.`id`, p1.`sizes` item1 WHERE item1.`value` IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10;

-- those who viewed, and their sizes
SELECT CASE WHEN item1.`value` IS NOT NULL THEN CASE WHEN item1.`value` <= 3 THEN 0 ELSE CASE WHEN item1.`value` <= 7 THEN 1 ELSE 2 END END ELSE 3 END, count(DISTINCT CASE WHEN set1.id IS NOT NULL THEN p1.`id` END), count(DISTINCT p1.`id`) FROM `people` p1 LEFT OUTER JOIN (SELECT DISTINCT id FROM (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`event_time` IS NOT NULL) ids) set1 ON set1.id = p1.`id`, p1.`sizes` item1 WHERE item1.`value` IS NOT NULL GROUP BY 1;

-- those who viewed, and their sizes
SELECT DISTINCT id FROM (SELECT e1.`id` AS id FROM `people_view` e1 WHERE e1.`id` = 7 AND e1.`event_time` IS NOT NULL) ids;

-- those who viewed, and their sizes
SELECT p1.`id`, items1.n1 FROM `people` p1, (SELECT group_concat(CASE WHEN i.`value` IS NOT NULL THEN concat(CAST(length(CAST(i.`value` AS STRING)) AS STRING), ':', CAST(i.`value` AS STRING), CAST(coalesce(i.`weight`, CAST(1 AS DOUBLE)) AS STRING)) END, ';') AS n1 FROM p1.`sizes` i) items1 WHERE p1.`id` = 7 ORDER BY 1;


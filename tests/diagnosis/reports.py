"""Reports against the sample history, with the incidents that are the same failure.

Model-labelled. The grading bar was set on these, so they guard against regressions and say
nothing about accuracy on other data.
"""

# service, what was seen, the numbers of the sample incidents with the same failure
SAME_FAILURE = [
    ("checkout-api", "Checkout 503s, database connection pool exhausted", {1, 11, 26}),
    ("Checkout API", "HikariPool connection is not available", {1, 11, 26}),
    ("payments-api", "x509 certificate expired talking to the vault", {2, 17}),
    ("payments-api", "acquirer returning 504, cards declined", {14}),
    ("order_service", "consumer lag climbing, one partition is stuck on an offset", {3, 15, 18}),
    ("search-service", "search is very slow, data nodes CPU pegged", {4}),
    ("search-service", "indexing stopped, disk nearly full on the data nodes", {24}),
    ("image-resizer", "pods getting OOMKilled", {6, 21}),
    ("shipping-service", "carrier rate quotes timing out", {7, 23}),
    ("inventory-service", "stock lookups are timing out and DB CPU is high", {8, 19}),
    ("notification-worker", "mail provider says 401, no emails sent", {9}),
    ("cart-service", "Redis evicting keys, customers lose their baskets", {10, 30}),
    ("auth-service", "users randomly signed out, JWT rejected", {12}),
    ("catalog-service", "No space left on device on the database", {13}),
    ("storefront", "wrong currency shown on prices", {16}),
    ("storefront", "502s at the ingress while deploying", {5}),
    (
        "loyalty-api",
        "Connection pool exhausted, requests wait for a database connection",
        {1, 11, 26},
    ),
    ("pdf-renderer", "Pods OOMKilled, exit code 137", {6, 21}),
    (None, "tls handshake fails: certificate has expired", {2, 17}),
    ("session-store", "Redis at maxmemory and evicting keys", {10, 30}),
]

# service, what was seen: the history has this service or these words, but not this failure
NEW_FAILURE = [
    ("checkout-api", "Discount codes are applied twice"),
    ("checkout-api", "Checkout pods fail to start: ImagePullBackOff"),
    ("checkout-api", "Checkout returns 403 Forbidden for guests"),
    ("payments-api", "Customers are charged twice for one order"),
    ("payments-api", "Card payments fail with a deadlock in the ledger table"),
    ("order-service", "Order totals are missing VAT"),
    ("search-service", "Search results show discontinued products"),
    ("storefront", "The logo is missing on product pages"),
    ("auth-service", "Password reset links point to the staging site"),
    ("cart-service", "NullPointerException when adding a gift wrap to the basket"),
    ("inventory-service", "Stock levels go negative after returns"),
    ("shipping-service", "Labels print with the wrong address"),
    ("catalog-service", "DNS lookup fails: no such host"),
    ("gift-cards", "Balances are off by a penny"),
    ("notification-worker", "Customers get the same e-mail five times"),
    ("checkout-api", "Degraded performance"),
]

"""The GitHub App: takes webhooks, stores them, and runs the same flows as the Action.

Read `main.application` first, which puts the parts together. An event then passes through them in this order:

    webhook      checks its signature, and `deliveries` picks out what matters
    intake       stores it as wake-ups, notes of where to look, if `relevance` finds that it can change a decision
    inbox        keeps the wake-ups until their work is done, and says whose turn it is
    scheduler    has DBOS run one job at a time for each repository, on any server
    jobs         takes a repository's due wake-ups, and has them tried again if their work fails
    runs         runs the flows on them, under a `watchdog` and within an `allowance`
    watch        writes down what the job saw waiting and running, in `outlook` and `running_checks`
"""

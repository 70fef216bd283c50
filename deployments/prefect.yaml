# For a team with its own Prefect server and work pool; docs/operations.md has the steps.
#
#     prefect deploy --all --prefect-file prefect.yaml
#
# Each worker needs Crossfoot installed, and its settings in CROSSFOOT_CONFIG or the environment.
name: crossfoot

pull: []  # the flows come from the installed package

definitions:
  work_pool: &work_pool
    name: crossfoot
    job_variables:
      env:
        DO_NOT_TRACK: "1"
        PREFECT_FLOWS_HEARTBEAT_FREQUENCY: "30"  # the supervisor takes a silent run for a dead one

deployments:
  - name: check-run
    entrypoint: crossfoot.flows.checking.check_run
    description: Checks that the numbers of one benchmark run add up, and alerts if they do not.
    work_pool: *work_pool

  - name: queue-checks
    entrypoint: crossfoot.flows.fan_out.queue_checks
    description: Queues one check for each journal under a path that has not had one.
    work_pool: *work_pool
    triggers:
      - name: Check a finished modelbench run
        expect: [modelbench.run.finished]
        parameters:
          path: "{{ event.payload.path }}"

  - name: accept-run
    entrypoint: crossfoot.flows.accepting.accept_run
    description: Accepts a checked run's warnings, and the errors that you name, for these bytes only.
    work_pool: *work_pool

  # One of these for each job in the workers' crossfoot.toml. Here the schedule is this file's.
  # - name: nightly
  #   entrypoint: crossfoot.flows.jobs.run_job
  #   parameters: {job: nightly}
  #   schedules: [{cron: "0 2 * * *", timezone: UTC}]
  #   work_pool: *work_pool

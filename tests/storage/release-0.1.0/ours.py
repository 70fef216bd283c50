from crossfoot.checks import Evidence, check, offences


@check(severity="warning")
def responses_prompt(responses) -> Evidence:
    """Every SUT response takes a minute at most.

    Slow answers are the first sign of an overloaded service.

    Next: Ask the vendor about the service's load.
    """
    slow = responses[responses["run_time"] > 60]
    return Evidence(len(responses), offences(slow, "over a minute"), "responses")

import gc


def pytest_collection_finish():
    """Otherwise the garbage collector walks every module and test again and again."""
    gc.freeze()
    gc.set_threshold(50_000)

from threadpoolctl import threadpool_info, threadpool_limits

from spkframe.base.threads import _blas, single_threaded_blas


def blas_threads():
    watched = {library["filepath"] for library in _blas().info()}
    return {each["num_threads"] for each in threadpool_info() if each["filepath"] in watched}


def test_overlapping_blocks_give_the_callers_threads_back():
    with threadpool_limits(3, "blas"):
        first, second = single_threaded_blas(), single_threaded_blas()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == {3}

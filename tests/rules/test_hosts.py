import pytest

from tests.rules.trial import Trial

RULE = {"url": {"hosts": ["api.example.com", "*.cdn.example", "http://127.0.0.1:8080", "https://[::1]:8443"]}}


@pytest.mark.parametrize(
    "url",
    [
        "https://api.example.com",
        "HTTPS://API.Example.com:443/v1",
        "https://api.example.com/@me/café?q=a%20b&next=https://other.test#top",
        "https://api.example.com?q=1",
        "https://a.b.cdn.example/x",
        "http://127.0.0.1:8080/x",
        "https://[::1]:8443/",
    ],
)
def test_a_url_on_a_listed_host_passes_unchanged(project, url):
    assert Trial(project, {"url": {}}, RULE).runs(url=url) == {"url": url}


@pytest.mark.parametrize(
    "url",
    [
        *("http://api.example.com", "ftp://api.example.com", "api.example.com", "//api.example.com"),
        *("https://api.example.com:8443", "https://api.example.com:", "https://api.example.com."),
        *("https://api.example.com.other.test", "https://xapi.example.com", "https://v2.api.example.com"),
        *("https://api.example.com@other.test", "https://me@api.example.com", "https://other.test/api.example.com"),
        *("https://other.test\\.cdn.example", "https://other.test#.cdn.example", "https://other.test%2f.cdn.example"),
        *("https://cdn.example", "https://xcdn.example", "https://.cdn.example", "https://*.cdn.example"),
        *("https://\u0430pi.example.com", "https://\u212a.cdn.example", " https://api.example.com"),
        *("https://api.example.com/\r\nHost: other.test", "https://api.example.com/ https://other.test"),
        *("http://127.0.0.1", "http://127.0.0.1:8081", "https://127.0.0.1:8080", "http://127.1:8080"),
        *("", None, ["https://api.example.com"]),
    ],
)
def test_any_other_url_is_refused(project, url):
    Trial(project, {"url": {}}, RULE).refuses(url=url)


def test_an_empty_list_allows_no_host(project):
    Trial(project, {"url": {}}, {"url": {"hosts": []}}).refuses(url="https://api.example.com")


def test_a_callers_value_may_give_the_hosts(project):
    caller = {"attrs": {"sites": ["shop.example", None, "*"]}}
    trial = Trial(project, {"url": {}}, {"url": {"hosts": "caller.sites"}}, caller=caller)
    trial.runs(url="https://shop.example/x")
    trial.refuses(url="https://other.test")

import re
import subprocess
import time

import httpx

from benchmarks.server_rig import MERGEBOT, until


def test_the_web_demo_serves_a_moving_queue_and_a_red_trunk_until_it_is_stopped(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with subprocess.Popen([*MERGEBOT, "demo", "--web"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as demo:
        try:
            said = demo.stdout.readline().decode()
            [url] = re.findall(r"http://127\.0\.0\.1:\d+/acme/widgets", said)
            with httpx.Client(verify=False, timeout=60) as http:
                until(lambda: time.sleep(1) or "Candidate" in http.get(url).text, "the queue", seconds=300)
                assert "test_upload" in http.get(url).text
                assert "test_resume" in http.get(f"{url}/pull/2").text
                home = url.removesuffix("acme/widgets")
                assert "secret-plans" not in http.get(home).text
                assert "secret-plans" in http.get(f"{home}-/sign-in", follow_redirects=True).text
        finally:
            demo.terminate()
            rest = demo.stdout.read()
    assert demo.returncode == 0 and b"Traceback" not in rest
    assert list(tmp_path.iterdir()) == []

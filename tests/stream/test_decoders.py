import subprocess
import sys

# In a process of its own, in which no answer has been decoded yet.
RACE = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import crawlmill.runtime.stream.stream
from kafka.protocol.metadata import FindCoordinatorResponse as Answer

sys.setswitchinterval(1e-5)
content, gate = Answer(version=4, throttle_time_ms=7, coordinators=[]).encode(), threading.Barrier(4)

def decode(_):
    gate.wait()
    return Answer.decode(bytes(content), version=4).throttle_time_ms

own_class = Answer._struct._data_class
with ThreadPoolExecutor(4) as threads:
    for _ in range(300):
        Answer._struct._compiled_encoders.clear()
        Answer._struct._data_class = own_class
        assert [*threads.map(decode, range(4))] == [7] * 4
"""


def test_clients_that_meet_a_kind_of_answer_at_the_same_time_all_read_it():
    done = subprocess.run([sys.executable, "-c", RACE], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

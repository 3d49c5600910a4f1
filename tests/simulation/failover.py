"""The world with two sequencers, which pause, die, race and hand over."""

from dataclasses import dataclass, field

from engine.admission.view import View
from flows.watch import SILENCE_US
from streams.log import Position
from tests.simulation.chained_log import ChainedLog
from tests.simulation.world import World

TICK_US = 100_000


@dataclass(eq=False)
class Node:
    sequencer: object
    event_reader: object
    paused_until_us: int = 0
    is_leaving: bool = False
    requests: list = field(default_factory=list)


class FailoverWorld(World):
    """Each step is taken at one node, whose sequencer is then the world's."""

    def __init__(self, random, other_referees=()):
        self.nodes = []
        super().__init__(random, other_referees)
        faults = {self.pause: 1, self.pause_midway: 1.5, self.switch_over: 0.7}
        self.add_steps({self.deliver_late: 20}, faults)

    @property
    def sequencer(self):
        return self.node.sequencer

    @property
    def event_reader(self):
        return self.node.event_reader

    @property
    def active(self):
        return [node for node in self.nodes if node.sequencer.is_ready]

    @property
    def awake(self):
        return [node for node in self.nodes if node.paused_until_us <= self.now_us]

    def new_command_log(self):
        return ChainedLog(self.random, self.counts)

    def new_node(self):
        view = View(self.random.choice(self.view_snapshots[-3:]))
        return Node(
            self.new_sequencer(view, standby=True), self.events.reader(Position(view.number))
        )

    def restart_gateways(self):
        for node in list(self.nodes):
            self.node = node
            self.restart_gateway()

    def step(self):
        awake = self.awake
        self.node = self.random.choice(awake + 2 * [n for n in awake if n.sequencer.is_ready])
        super().step()

    def is_waiting(self):
        is_served = any(node.sequencer.is_ready or node.is_leaving for node in self.awake)
        return not is_served or self.now_us < self.core_stalled_until_us

    def follow(self):
        """A standby has few steps, so it takes all that there is."""
        has_followed = super().follow()
        while not self.sequencer.is_ready and super().follow():
            pass
        return has_followed

    def catch_up(self, node):
        self.node = node
        while self.follow():
            pass

    def tick(self, nodes=None):
        """A tenth of a second with no new fault."""
        self.now_us += TICK_US
        for node in nodes or self.awake:
            self.catch_up(node)
            self.commit()
            while self.now_us >= self.core_stalled_until_us and self.core.step(self.random):
                pass

    def settle(self):
        self.commands.calls_until_failure = self.commands.interruption = None
        self.commands.deliver_late()
        self.core_stalled_until_us = 0
        for node in self.nodes:
            node.paused_until_us = 0
        for _ in range(1000):
            self.tick()
            for node in self.nodes:
                self.catch_up(node)
            if self.active and not self.observer.pending:
                [self.node] = self.active
                return
        raise AssertionError("the exchange did not recover")

    def submit(self, request):
        self.node.requests.append(request)
        super().submit(request)

    def commit(self):
        super().commit()
        if self.node.is_leaving and self.sequencer.drain(self.now_us):
            self.counts["handed over"] += self.sequencer.term is not None
            self.sequencer.hand_over(self.now_us)
            self.restart_gateway()

    # Faults.

    def restart_gateway(self):
        if not self.nodes:
            self.nodes = [self.new_node(), self.new_node()]
            self.node = self.nodes[0]
        lost = [request for request in self.node.requests if request in self.observer.pending]
        self.in_doubt += lost
        self.observer.lost(lost)
        place, self.node = self.nodes.index(self.node), self.new_node()
        self.nodes[place] = self.node

    def pause(self):
        if len(self.awake) == 2:
            self.node.paused_until_us = self.now_us + self.random.randint(0, 8 * SILENCE_US)

    def pause_midway(self):
        """Between deciding to write and writing, for long enough that the other takes over."""

        def let_the_other_run():
            paused = self.node
            for _ in range(self.random.randint(1, 20)):
                self.tick([node for node in self.nodes if node is not paused])
            self.node = paused

        self.commands.interruption = let_the_other_run
        self.commands.calls_until_interruption = self.random.randint(0, 1)

    def switch_over(self):
        self.node.is_leaving = True

    def deliver_late(self):
        self.commands.deliver_late()
        self.observer.catch_up()

    def set_clock_back(self):
        super().set_clock_back()
        self.node.paused_until_us = 0

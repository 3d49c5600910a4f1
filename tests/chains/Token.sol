// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

/// An ERC-20 that anyone may mint, and that misbehaves on request.
contract Token {
    enum Mode { Honest, Reverts, ReturnsFalse, DoesNothing }

    event Transfer(address indexed from, address indexed to, uint256 value);

    uint8 public constant decimals = 6;
    mapping(address => uint256) public balanceOf;
    Mode public mode;

    function setMode(uint8 next) external {
        mode = Mode(next);
    }

    function transfer(address to, uint256 value) external returns (bool) {
        require(mode != Mode.Reverts, "told to revert");
        if (mode != Mode.Honest) return mode == Mode.DoesNothing;
        balanceOf[msg.sender] -= value;
        balanceOf[to] += value;
        emit Transfer(msg.sender, to, value);
        return true;
    }

    function mint(address[] calldata to, uint256[] calldata values) external {
        for (uint256 i = 0; i < to.length; i++) {
            balanceOf[to[i]] += values[i];
            emit Transfer(address(0), to[i], values[i]);
        }
    }

    /// Passes on the chain's own coin, as a contract wallet does.
    function forward(address[] calldata to, uint256[] calldata values) external payable {
        for (uint256 i = 0; i < to.length; i++) {
            (bool sent, ) = to[i].call{value: values[i]}("");
            require(sent);
        }
    }

    /// Succeeds, though the inner call that pays is undone.
    function forwardAndUndo(address to) external payable {
        try this.payThenRevert{value: msg.value}(to) {} catch {}
    }

    function payThenRevert(address to) external payable {
        (bool sent, ) = to.call{value: msg.value}("");
        require(!sent);
    }

    /// Events with a transfer's signature: ERC-721's, one with no amount, one with no address.
    function emitMalformed(address to) external {
        bytes32 topic = Transfer.selector;
        assembly {
            mstore(0, 7)
            log4(0, 32, topic, 0, to, 7)
            log3(0, 0, topic, 0, to)
            log3(0, 32, topic, 0, or(to, shl(200, 1)))
        }
    }
}

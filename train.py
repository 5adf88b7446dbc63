from action_mlp.cli._training import main

if __name__ == "__main__":
    main()
